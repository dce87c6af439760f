<?php

declare(strict_types=1);

namespace Turnwise\Laravel;

use Illuminate\Queue\QueueManager;
use Illuminate\Support\ServiceProvider as BaseServiceProvider;

/** Adds the queue driver `turnwise`. Laravel discovers it by itself. */
final class ServiceProvider extends BaseServiceProvider
{
    public function register(): void
    {
        $this->callAfterResolving('queue', static function (QueueManager $queues): void {
            $queues->addConnector('turnwise', static fn (): Connector => new Connector());
        });
    }
}
