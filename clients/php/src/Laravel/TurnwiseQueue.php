<?php

declare(strict_types=1);

namespace Turnwise\Laravel;

use Closure;
use DateInterval;
use DateTimeImmutable;
use DateTimeInterface;
use Illuminate\Contracts\Queue\Queue as QueueContract;
use Illuminate\Queue\Queue;
use Ramsey\Uuid\Uuid;
use Throwable;
use Turnwise\Client;
use Turnwise\Failure;
use Turnwise\Internal\Http;
use Turnwise\Internal\Json;
use Turnwise\Internal\Outcome;
use Turnwise\Internal\Sql;
use Turnwise\NewTask;
use Turnwise\Task;

/** A Laravel queue connection. Each job is a task whose payload is Laravel's own. */
final class TurnwiseQueue extends Queue implements QueueContract
{
    /** The type of every task that Laravel dispatches. */
    public const TYPE = 'laravel';

    /** The fields that are times, which a payload holds as text. */
    private const TIMES = ['availableAt', 'deadline'];

    /** @var (Closure(mixed): (string|int|null))|null */
    private static ?Closure $fairnessKeyResolver = null;

    /** The last job that was popped, whose tenant passes to those that it dispatches. */
    private ?TurnwiseJob $current = null;

    /**
     * @internal
     * @param array<string, class-string> $jobs
     */
    public function __construct(
        private readonly Client $client,
        private readonly Consumer $consumer,
        private readonly string $defaultQueue,
        private readonly ?string $database,
        private readonly string $schema,
        private readonly array $jobs,
        bool $afterCommit,
    ) {
        $this->dispatchAfterCommit = $afterCommit;
    }

    /**
     * Names the tenant of each job that has no `fairnessKey` of its own.
     *
     * @param (Closure(mixed): (string|int|null))|null $resolver Gets the job
     */
    public static function fairnessKeyUsing(?Closure $resolver): void
    {
        self::$fairnessKeyResolver = $resolver;
    }

    /** The tasks that are ready or running, of the 1,000 busiest tenants. */
    public function size(mixed $queue = null): int
    {
        $path = Http::queuePath($queue ?: $this->defaultQueue, 'fairness?limit=1000');
        $classes = $this->client->http->once('GET', $path)['classes'];
        return array_sum(array_column($classes, 'ready')) + array_sum(array_column($classes, 'running'));
    }

    public function push(mixed $job, mixed $data = '', mixed $queue = null): mixed
    {
        return $this->later(null, $job, $data, $queue);
    }

    /** @param DateTimeInterface|DateInterval|int|null $delay */
    public function later(mixed $delay, mixed $job, mixed $data = '', mixed $queue = null): mixed
    {
        $payload = $this->createPayload($job, $queue ?: $this->defaultQueue, $data);
        return $this->enqueueUsing($job, $payload, $queue, $delay, $this->enqueue(...));
    }

    /**
     * `queue:retry` calls this and then forgets the failed job, so it must add a task that can run.
     *
     * @param array<string, mixed> $options
     */
    public function pushRaw(mixed $payload, mixed $queue = null, array $options = []): int
    {
        $payload = Json::decode($payload);
        $fields = $this->fieldsIn($payload);
        // A twin, even the parked task itself, would swallow the retry or be overwritten by it.
        unset($fields['uniqueKey'], $fields['uniqueFor'], $fields['onDuplicate']);
        // The job has served its delay.
        unset($fields['delay'], $fields['availableAt']);
        if (isset($fields['deadline']) && $fields['deadline'] <= new DateTimeImmutable()) {
            unset($fields['deadline']);
        }
        return $this->store($payload, $queue, $fields);
    }

    public function pop(mixed $queue = null): ?TurnwiseJob
    {
        $this->current = null;
        $task = $this->consumer->claim($queue ?: $this->defaultQueue);
        if ($task === null) {
            return null;
        }
        try {
            $body = $this->bodyOf($task);
        } catch (Throwable $error) {
            $message = "task $task->id cannot be made into a job: " . Outcome::describe($error);
            $failure = new Failure($message, 'bad-job', permanent: true, previous: $error);
            $this->consumer->end($task, Outcome::fail($failure));
            throw $failure;
        }
        return $this->current = new TurnwiseJob($this->container, $this->connectionName, $this->consumer, $task, $body);
    }

    /**
     * The task's fields go into the payload, so that `queue:retry` finds them again.
     *
     * @return array<string, mixed>
     */
    protected function createPayloadArray(mixed $job, mixed $queue, mixed $data = ''): array
    {
        $fields = is_object($job) && method_exists($job, 'turnwiseFields') ? $job->turnwiseFields() : [];
        $fields['fairnessKey'] ??= $this->fairnessKeyOf($job);
        foreach (self::TIMES as $name) {
            if (isset($fields[$name])) {
                $fields[$name] = Json::time($fields[$name]);
            }
        }
        return ['turnwise' => $fields] + parent::createPayloadArray($job, $queue, $data);
    }

    private function fairnessKeyOf(mixed $job): string|int|null
    {
        $own = is_object($job) && method_exists($job, 'fairnessKey') ? $job->fairnessKey() : $job->fairnessKey ?? null;
        return $own ?? self::$fairnessKeyResolver?->__invoke($job) ?? $this->current?->task->fairnessKey;
    }

    /** @return array<string, mixed> Arguments of NewTask */
    private function fieldsIn(mixed $payload): array
    {
        $fields = $payload['turnwise'] ?? [];
        foreach (self::TIMES as $name) {
            if (isset($fields[$name])) {
                $fields[$name] = new DateTimeImmutable($fields[$name]);
            }
        }
        return $fields;
    }

    private function enqueue(string $body, ?string $queue, mixed $delay): int
    {
        $payload = Json::decode($body);
        $fields = $this->fieldsIn($payload);
        if ($delay !== null) {
            $fields = ['delay' => $this->secondsUntil($delay), 'availableAt' => null] + $fields;
        }
        return $this->store($payload, $queue, $fields);
    }

    /** @param array<string, mixed> $fields */
    private function store(mixed $payload, ?string $queue, array $fields): int
    {
        $task = new NewTask(self::TYPE, $payload, $queue ?: $this->defaultQueue, ...$fields);
        if ($this->database === null) {
            return $this->client->enqueue($task);
        }
        $row = $this->container->make('db')->connection($this->database)
            ->selectOne(Sql::call($this->schema, 'enqueue'), [Json::encode($task, 'a job')], useReadPdo: false);
        return (int) $row->answer;
    }

    /** Laravel's payload for a task. One from another producer becomes the job that its type names. */
    private function bodyOf(Task $task): string
    {
        if ($task->type === self::TYPE) {
            return is_string($task->payload['job'] ?? null)
                ? Json::encode($task->payload, 'a job')
                : throw new Failure('its payload is not one that Laravel wrote');
        }
        $payload = $this->createPayloadArray(new $this->jobs[$task->type]($task->payload), $task->queue);
        // Laravel counts a job's exceptions by its UUID, so each execution must have the same.
        $payload['uuid'] = (string) Uuid::uuid5(Uuid::NAMESPACE_OID, "$task->id {$task->fields['enqueued_at']}");
        $payload['turnwise']['fairnessKey'] = $task->fairnessKey;
        return Json::encode($payload, 'a job');
    }
}
