<?php

// What a PHP application needs to use Turnwise: an HTTP client, a lease, and enqueueing in SQL.

declare(strict_types=1);

namespace Turnwise;

use PDO;
use RuntimeException;

/** The task was cancelled, or its lease ran out and another worker may have it. */
final class LeaseLost extends RuntimeException
{
}

/** The server or its database is away, so the same request may succeed later. */
final class Unavailable extends RuntimeException
{
}

final class Client
{
    public bool $stopping = false;

    public function __construct(private readonly string $url, private readonly string $token)
    {
    }

    /**
     * @param array<string, mixed> $body
     * @return array<string, mixed>
     */
    public function post(string $path, array $body): array
    {
        $headers = ['Content-Type: application/json'];
        if ($this->token !== '') {
            $headers[] = "Authorization: Bearer $this->token";
        }
        $stream = @fopen($this->url . $path, 'r', context: stream_context_create(['http' => [
            'method' => 'POST',
            'header' => $headers,
            'content' => json_encode($body, JSON_THROW_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE),
            'timeout' => 40,
            'ignore_errors' => true,
        ]]));
        if ($stream === false) {
            throw new Unavailable(error_get_last()['message'] ?? 'no answer');
        }
        $status = (int) explode(' ', stream_get_meta_data($stream)['wrapper_data'][0])[1];
        $text = (string) stream_get_contents($stream);
        return match (true) {
            $status === 200 => json_decode($text, true, flags: JSON_BIGINT_AS_STRING)
                ?? throw new Unavailable('the answer broke off'),
            $status === 409 => throw new LeaseLost($text),
            $status >= 500 => throw new Unavailable($text),
            default => throw new RuntimeException("$path was refused: $text"),
        };
    }

    /**
     * Safe to repeat: an outcome counts once, and so does a claim with a request id.
     *
     * @param array<string, mixed> $body
     * @return array<string, mixed>
     */
    public function postPatiently(string $path, array $body): array
    {
        while (true) {
            try {
                return $this->post($path, $body);
            } catch (Unavailable $error) {
                if ($this->stopping) {
                    throw $error;
                }
                error_log("$this->url is unavailable: {$error->getMessage()}");
                sleep(1);
            }
        }
    }
}

final class Lease
{
    private int $renewedAt;

    public function __construct(
        private readonly Client $client,
        private readonly int $id,
        private readonly string $executionId,
        private readonly int $seconds,
    ) {
        $this->renewedAt = hrtime(true);
    }

    /**
     * PHP has no thread to send heartbeats, so a handler calls this between its steps. It costs
     * nothing until a third of the lease has passed.
     *
     * @throws LeaseLost
     */
    public function keepAlive(): void
    {
        if (hrtime(true) - $this->renewedAt < $this->seconds * 1e9 / 3) {
            return;
        }
        $this->renewedAt = hrtime(true);
        try {
            $this->client->post("/v1/tasks/$this->id/heartbeat", ['execution_id' => $this->executionId]);
        } catch (Unavailable $error) {
            error_log("a heartbeat did not arrive: {$error->getMessage()}");
        }
    }

    /**
     * Reports an outcome, and returns the task's new state.
     *
     * @param array<string, mixed> $fields
     * @throws LeaseLost
     */
    public function end(string $outcome, array $fields = []): string
    {
        $body = ['execution_id' => $this->executionId] + $fields;
        return $this->client->postPatiently("/v1/tasks/$this->id/$outcome", $body)['state'];
    }
}

/**
 * Enqueues in whatever transaction $database has open, and returns the task's id.
 *
 * @param array<string, mixed> $task
 */
function enqueue(PDO $database, array $task, string $schema = 'turnwise'): int
{
    $quoted = '"' . str_replace('"', '""', $schema) . '"';
    $statement = $database->prepare("SELECT $quoted.enqueue(CAST(? AS json))");
    $statement->execute([json_encode($task, JSON_THROW_ON_ERROR)]);
    return (int) $statement->fetchColumn();
}
