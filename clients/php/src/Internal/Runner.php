<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Throwable;
use Turnwise\Cancelled;
use Turnwise\Context;
use Turnwise\Snooze;
use Turnwise\Task;

/**
 * What a slot's process does: it runs the handler of each task that it is sent, and sends the outcome.
 *
 * @internal
 */
final class Runner
{
    private const FATAL = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR;

    /** @param array<string, callable(mixed, Context): mixed> $handlers */
    public function __construct(private readonly array $handlers)
    {
    }

    public function serve(Channel $supervisor): void
    {
        register_shutdown_function(self::sayLastWords(...), $supervisor);
        $interrupts = new Interrupts($supervisor);
        while ($message = $supervisor->receive()) {
            if ($message[0] === 'run') {
                $context = new Context(new Task($message[1]), $supervisor);
                $supervisor->send('outcome', $this->run($context, $interrupts));
            }
        }
    }

    private function run(Context $context, Interrupts $interrupts): Outcome
    {
        $task = $context->task;
        try {
            $result = $interrupts->during(
                $task->executionId,
                fn (): mixed => $this->handlers[$task->type]($task->payload, $context),
            );
        } catch (Snooze $snooze) {
            return Outcome::release($snooze->seconds);
        } catch (Cancelled) {
            return Outcome::release();
        } catch (Throwable $error) {
            return Outcome::fail($error, $context->cost());
        }
        try {
            return Outcome::complete($result, $context->cost());
        } catch (Throwable $error) {
            return Outcome::unusable($error, $context->cost());
        }
    }

    private static function sayLastWords(Channel $supervisor): never
    {
        // The cause may be that memory ran out.
        ini_set('memory_limit', '-1');
        $error = error_get_last();
        $supervisor->send('dying', ($error['type'] ?? 0) & self::FATAL
            ? "{$error['message']} in {$error['file']}:{$error['line']}"
            : 'a call of exit()');
        Process::vanish();
    }
}
