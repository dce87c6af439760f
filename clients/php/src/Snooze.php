<?php

declare(strict_types=1);

namespace Turnwise;

use Exception;

/** A handler throws this to give its task back for a while. It spends no attempt. */
final class Snooze extends Exception
{
    public function __construct(public readonly float $seconds)
    {
        parent::__construct("snoozed for $seconds seconds");
    }
}
