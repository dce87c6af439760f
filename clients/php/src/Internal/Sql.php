<?php

declare(strict_types=1);

namespace Turnwise\Internal;

/** @internal */
final class Sql
{
    /** A statement that passes one JSON parameter to a function of the schema, and gives JSON as `answer`. */
    public static function call(string $schema, string $function): string
    {
        $quoted = '"' . str_replace('"', '""', $schema) . '"';
        // Not jsonb, which refuses \u0000 and rewrites numbers.
        return "SELECT to_json($quoted.$function(CAST(? AS json))) AS answer";
    }
}
