<?php

declare(strict_types=1);

namespace App;

use Illuminate\Bus\Queueable;
use Illuminate\Contracts\Queue\ShouldQueue;
use Illuminate\Foundation\Bus\Dispatchable;
use Illuminate\Queue\InteractsWithQueue;
use RuntimeException;
use Throwable;

/** An ordinary job, which does what its plan says and prints what happens to it. */
final class Probe implements ShouldQueue
{
    use Dispatchable;
    use InteractsWithQueue;
    use Queueable;

    public $tries;
    public $backoff;
    public $timeout;
    public $fairnessKey;

    // Being private, the plan puts a NUL into the serialised job.
    public function __construct(private array $plan = [])
    {
        foreach (['tries', 'backoff', 'timeout', 'fairnessKey'] as $setting) {
            $this->$setting = $plan[$setting] ?? null;
        }
    }

    public function turnwiseFields()
    {
        return $this->plan['fields'] ?? [];
    }

    public function handle()
    {
        $attempt = $this->attempts();
        echo "start {$this->job->getJobId()} attempt $attempt\n";
        $end = microtime(true) + ($this->plan['seconds'] ?? 0);
        while (($left = $end - microtime(true)) > 0) {
            usleep((int) ($left * 1e6));
        }
        match ($this->plan['attempts'][$attempt - 1] ?? 'succeed') {
            'succeed' => print "end {$this->job->getJobId()}\n",
            'throw' => throw new RuntimeException('the printer is on fire'),
            'release' => $this->release($this->plan['release_for'] ?? 0),
            'fail' => $this->fail(new RuntimeException('no such customer')),
            'hang' => sleep(600),
        };
    }

    public function failed(?Throwable $error)
    {
        echo "failed: {$error?->getMessage()}\n";
    }
}
