<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Closure;
use RuntimeException;
use Throwable;

/**
 * A fork of this process, with a channel to it. It leads a process group of its own, so Ctrl-C does
 * not reach it, and whatever it starts is killed with it.
 *
 * @internal
 */
final class Process
{
    /** @var array<int, Channel> A new fork closes these, or their forks would never see the parent end. */
    private static array $channels = [];

    private ?string $ending = null;

    private function __construct(public readonly int $pid, public readonly Channel $channel)
    {
    }

    /** @param Closure(Channel): void $body */
    public static function fork(Closure $body): self
    {
        if (!function_exists('pcntl_fork') || !function_exists('posix_kill')) {
            throw new RuntimeException('a Turnwise worker needs the PHP extensions pcntl and posix');
        }
        [$ours, $theirs] = Channel::pair();
        $pid = pcntl_fork();
        if ($pid === -1) {
            throw new RuntimeException('cannot fork: ' . pcntl_strerror(pcntl_get_last_error()));
        }
        // Both sides do this, since either may run first.
        posix_setpgid($pid, $pid);
        if ($pid === 0) {
            $ours->close();
            self::runAsFork($body, $theirs);
        }
        $theirs->close();
        self::$channels[$pid] = $ours;
        return new self($pid, $ours);
    }

    /** Ends a fork with no destructor run, for those would close connections that its parent still uses. */
    public static function vanish(): never
    {
        posix_kill(posix_getpid(), SIGKILL);
        exit(1);
    }

    /** How it ended, or null while it runs. */
    public function ending(): ?string
    {
        if ($this->ending === null && pcntl_waitpid($this->pid, $status, WNOHANG) !== 0) {
            $this->ending = pcntl_wifsignaled($status)
                ? 'signal ' . pcntl_wtermsig($status)
                : 'exit status ' . pcntl_wexitstatus($status);
        }
        return $this->ending;
    }

    /** Kills whatever is left of its group. Nothing may be asked of it afterwards. */
    public function destroy(): void
    {
        if (!isset(self::$channels[$this->pid])) {
            return;
        }
        posix_kill(-$this->pid, SIGKILL);
        if ($this->ending === null) {
            pcntl_waitpid($this->pid, $status);
        }
        $this->channel->close();
        unset(self::$channels[$this->pid]);
    }

    /** @param Closure(Channel): void $body */
    private static function runAsFork(Closure $body, Channel $parent): never
    {
        try {
            foreach (self::$channels as $channel) {
                $channel->close();
            }
            self::$channels = [];
            // A service manager may signal every process, but the parent leads the shutdown.
            // SIG_IGN would pass to the programs that a handler starts.
            foreach ([SIGTERM, SIGINT] as $signal) {
                pcntl_signal($signal, static fn (): bool => true);
            }
            // Or every fork would draw the same numbers.
            mt_srand();
            $body($parent);
        } catch (Throwable $error) {
            error_log("turnwise: a forked process failed: $error");
        }
        self::vanish();
    }
}
