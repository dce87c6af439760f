<?php

declare(strict_types=1);

namespace Turnwise;

use PDO;
use PDOException;
use Turnwise\Internal\Json;
use Turnwise\Internal\Sql;

/** Enqueues in whatever transaction a connection has open, so that tasks commit or roll back with it. */
final class SqlClient
{
    public function __construct(private readonly PDO $database, private readonly string $schema = 'turnwise')
    {
    }

    /**
     * Returns the task's id, or that of the task which holds its unique key.
     *
     * @throws PDOException With the SQLSTATE 22023 if the task is refused
     */
    public function enqueue(NewTask $task): int
    {
        return (int) $this->call('enqueue', $task);
    }

    /**
     * Enqueues all or none, and returns the ids in order.
     *
     * @param iterable<NewTask> $tasks
     * @return list<int>
     * @throws PDOException With the SQLSTATE 22023 if a task is refused
     */
    public function enqueueAll(iterable $tasks): array
    {
        return Json::decode($this->call('enqueue_all', array_values([...$tasks])));
    }

    /** @param NewTask|list<NewTask> $argument */
    private function call(string $function, NewTask|array $argument): string
    {
        // In PDO's silent modes, a task would be lost unnoticed.
        $mode = $this->database->getAttribute(PDO::ATTR_ERRMODE);
        $this->database->setAttribute(PDO::ATTR_ERRMODE, PDO::ERRMODE_EXCEPTION);
        try {
            $statement = $this->database->prepare(Sql::call($this->schema, $function));
            $statement->execute([Json::encode($argument, 'a task')]);
            return $statement->fetchColumn();
        } finally {
            $this->database->setAttribute(PDO::ATTR_ERRMODE, $mode);
        }
    }
}
