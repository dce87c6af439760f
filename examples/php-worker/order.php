<?php

// Stores an order and enqueues its task in one transaction: both exist, or neither does.
// Usage: php order.php TENANT QUANTITY. Settings: DATABASE_URL, TURNWISE_SCHEMA.

declare(strict_types=1);

use Turnwise\NewTask;
use Turnwise\SqlClient;

// In your application, this is vendor/autoload.php. This one needs Guzzle on the include path.
require __DIR__ . '/../../clients/php/autoload.php';
require __DIR__ . '/connect.php';

if ($argc !== 3 || !getenv('DATABASE_URL')) {
    fwrite(STDERR, "usage: DATABASE_URL=postgres://... php order.php TENANT QUANTITY\n");
    exit(2);
}
[, $tenant, $quantity] = $argv;

$database = connect(getenv('DATABASE_URL'));
$database->exec('CREATE TABLE IF NOT EXISTS example_orders (
    task_id bigint NOT NULL, tenant text NOT NULL, quantity integer NOT NULL CHECK (quantity > 0)
)');

$turnwise = new SqlClient($database, getenv('TURNWISE_SCHEMA') ?: 'turnwise');

$database->beginTransaction();
try {
    $id = $turnwise->enqueue(new NewTask('sleep', ['ms' => 100], fairnessKey: $tenant));
    $database->prepare('INSERT INTO example_orders VALUES (?, ?, ?)')->execute([$id, $tenant, $quantity]);
    $database->commit();
    echo "$id\n";
} catch (PDOException $error) {
    $database->rollBack();
    fwrite(STDERR, "nothing was stored or enqueued: {$error->getMessage()}\n");
    exit(1);
}
