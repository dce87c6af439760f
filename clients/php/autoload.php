<?php

// Loads the package without Composer, beside a Guzzle on the include path, such as Debian's.

declare(strict_types=1);

require_once 'GuzzleHttp/autoload.php';

spl_autoload_register(static function (string $class): void {
    $file = __DIR__ . '/src/' . strtr(substr($class, strlen('Turnwise\\')), '\\', '/') . '.php';
    if (str_starts_with($class, 'Turnwise\\') && is_file($file)) {
        require $file;
    }
});
