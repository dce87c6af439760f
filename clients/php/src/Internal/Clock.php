<?php

declare(strict_types=1);

namespace Turnwise\Internal;

/** @internal */
final class Clock
{
    /** Seconds on a clock that never jumps, and that all processes share. */
    public static function now(): float
    {
        return hrtime(true) / 1e9;
    }
}
