<?php

declare(strict_types=1);

namespace Turnwise;

use RuntimeException;

/** The server or its database is away. The request may have taken effect, and may succeed later. */
final class Unavailable extends RuntimeException
{
}
