<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Closure;
use Throwable;
use Turnwise\Cancelled;

/**
 * Lets the process that keeps a lease stop the one that does the work.
 *
 * A message names the execution, so a late one cannot stop the next. A signal has it read at once.
 *
 * @internal
 */
final class Interrupts
{
    private ?string $running = null;
    private ?Cancelled $cancelled = null;

    public function __construct(private readonly Channel $channel)
    {
        pcntl_async_signals(true);
        pcntl_signal(SIGUSR1, $this->check(...), restart_syscalls: false);
    }

    public static function send(Channel $channel, int $pid, string $executionId, string $reason): void
    {
        $channel->send('cancel', $executionId, $reason);
        posix_kill($pid, SIGUSR1);
    }

    /** @throws Cancelled */
    public function during(string $executionId, Closure $work): mixed
    {
        $this->cancelled = null;
        try {
            // The message may have come already. Two checks must not read the channel at once.
            pcntl_sigprocmask(SIG_BLOCK, [SIGUSR1]);
            try {
                $this->running = $executionId;
                $this->check();
            } finally {
                pcntl_sigprocmask(SIG_UNBLOCK, [SIGUSR1]);
            }
            return $work();
        } catch (Throwable $error) {
            // An error after a cancel is most likely its consequence, and must not spend an attempt.
            throw $this->cancelled ?? $error;
        } finally {
            $this->disarm();
        }
    }

    public function disarm(): void
    {
        $this->running = null;
    }

    private function check(): void
    {
        while ($this->running !== null && $message = $this->channel->receive(0)) {
            if ($message[0] === 'cancel' && $message[1] === $this->running) {
                $this->disarm();
                throw $this->cancelled = new Cancelled($message[2]);
            }
        }
    }
}
