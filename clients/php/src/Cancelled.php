<?php

declare(strict_types=1);

namespace Turnwise;

use Error;

/**
 * Thrown into a handler, wherever it is, when its lease is lost or a shutdown's grace has run out.
 * It is an Error so that `catch (Exception)` lets it pass. Clean up in `finally`.
 */
final class Cancelled extends Error
{
}
