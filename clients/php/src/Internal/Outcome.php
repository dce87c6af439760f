<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Throwable;
use Turnwise\Failure;
use Turnwise\Task;

/**
 * How an execution ended.
 *
 * @internal
 */
final class Outcome
{
    /** All that the server keeps. */
    private const MAX_ERROR_BYTES = 8192;

    /**
     * @param 'complete'|'fail'|'release' $name
     * @param array<string, mixed> $fields
     * @param string|null $result As JSON
     */
    private function __construct(
        public readonly string $name,
        public readonly array $fields,
        private readonly ?string $result = null,
    ) {
    }

    public static function complete(mixed $result = null, ?int $cost = null): self
    {
        return new self('complete', ['cost' => $cost], $result === null ? null : Json::encode($result, 'the result'));
    }

    public static function release(?float $delay = null): self
    {
        return new self('release', ['delay' => Json::duration($delay)]);
    }

    public static function fail(Throwable $error, ?int $cost = null): self
    {
        $failure = $error instanceof Failure ? $error : new Failure(self::describe($error), get_debug_type($error));
        return new self('fail', [
            'error' => substr($failure->getMessage(), 0, self::MAX_ERROR_BYTES),
            'error_kind' => $failure->kind,
            'retry_after' => Json::duration($failure->retryAfter),
            'permanent' => $failure->permanent,
            'cost' => $cost,
        ]);
    }

    /** For an outcome that cannot be stored. It parks the task, since the work is done and would only be done again. */
    public static function unusable(Throwable $error, ?int $cost): self
    {
        $message = "the outcome cannot be stored: {$error->getMessage()}";
        return self::fail(new Failure($message, 'bad-outcome', permanent: true), $cost);
    }

    public static function describe(Throwable $error): string
    {
        return sprintf(
            '%s: %s in %s:%d',
            get_debug_type($error),
            $error->getMessage(),
            $error->getFile(),
            $error->getLine(),
        );
    }

    /** As an item of `POST /v1/outcomes`. */
    public function json(Task $task): string
    {
        $item = ['id' => $task->id, 'execution_id' => $task->executionId, 'outcome' => $this->name];
        $json = Json::encode($item + Json::withoutNulls($this->fields), 'an outcome', JSON_INVALID_UTF8_SUBSTITUTE);
        return Json::with($json, 'result', $this->result);
    }
}
