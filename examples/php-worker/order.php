<?php

// Stores an order and enqueues its task in one transaction: both exist, or neither does.
// Usage: php order.php TENANT QUANTITY. Settings: DATABASE_URL, TURNWISE_SCHEMA.

declare(strict_types=1);

use function Turnwise\enqueue;

require __DIR__ . '/turnwise.php';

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

if ($argc !== 3 || !getenv('DATABASE_URL')) {
    fwrite(STDERR, "usage: DATABASE_URL=postgres://... php order.php TENANT QUANTITY\n");
    exit(2);
}
[, $tenant, $quantity] = $argv;

$database = connect(getenv('DATABASE_URL'));
$database->exec('CREATE TABLE IF NOT EXISTS example_orders (
    task_id bigint NOT NULL, tenant text NOT NULL, quantity integer NOT NULL CHECK (quantity > 0)
)');

$database->beginTransaction();
try {
    $task = ['type' => 'sleep', 'fairness_key' => $tenant, 'payload' => ['ms' => 100]];
    $id = enqueue($database, $task, getenv('TURNWISE_SCHEMA') ?: 'turnwise');
    $database->prepare('INSERT INTO example_orders VALUES (?, ?, ?)')->execute([$id, $tenant, $quantity]);
    $database->commit();
    echo "$id\n";
} catch (PDOException $error) {
    $database->rollBack();
    fwrite(STDERR, "nothing was stored or enqueued: {$error->getMessage()}\n");
    exit(1);
}
