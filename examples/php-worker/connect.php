<?php

declare(strict_types=1);

/** PDO takes libpq's settings, but not its URLs. */
function connect(string $url): PDO
{
    $parts = array_map(fn (int|string $part): string => rawurldecode((string) $part), parse_url($url) ?: []);
    parse_str((string) parse_url($url, PHP_URL_QUERY), $settings);
    $settings += array_filter([
        'host' => $parts['host'] ?? null,
        'port' => $parts['port'] ?? null,
        'dbname' => ltrim($parts['path'] ?? '', '/'),
    ]);
    $dsn = 'pgsql:';
    foreach ($settings as $name => $value) {
        $dsn .= "$name='" . addcslashes($value, "'\\") . "';";
    }
    return new PDO($dsn, $parts['user'] ?? null, $parts['pass'] ?? null);
}
