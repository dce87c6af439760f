<?php

declare(strict_types=1);

namespace Turnwise;

use RuntimeException;

/** The server refused a request, and would refuse it again. The exception's code is the HTTP status. */
final class Refused extends RuntimeException
{
    /** @param array<string, mixed> $problem The server's `code` and `detail`, and perhaps `field` and `index` */
    public function __construct(string $message, int $status, public readonly array $problem)
    {
        parent::__construct($message, $status);
    }
}
