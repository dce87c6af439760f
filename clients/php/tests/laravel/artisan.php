<?php

// The least that makes a Laravel application. `artisan.php run FILE` runs a test's code inside it.

declare(strict_types=1);

use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation\Application;
use Illuminate\Foundation\Console\Kernel;
use Illuminate\Foundation\Exceptions\Handler;
use Symfony\Component\Console\Input\ArgvInput;
use Symfony\Component\Console\Output\ConsoleOutput;

require 'Illuminate/autoload.php';
require __DIR__ . '/vendor/autoload.php';
require __DIR__ . '/app/Probe.php';

$app = new Application(__DIR__);
$app->singleton(ExceptionHandler::class, Handler::class);
$app->singleton(Illuminate\Contracts\Console\Kernel::class, Kernel::class);
$kernel = $app->make(Illuminate\Contracts\Console\Kernel::class);
$kernel->command('run {file}', function ($file) {
    require $file;
});
exit($kernel->handle(new ArgvInput(), new ConsoleOutput()));
