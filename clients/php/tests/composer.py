"""Installs the package as its users do, with no network."""

import json
import os
import re
import subprocess
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
CHECKOUT = PACKAGE.parent.parent


def readme_blocks(language):
    readme = (PACKAGE / "README.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)


class Project:
    """A Composer project outside the checkout. The system's Guzzle stands in for Packagist's."""

    def __init__(self, folder):
        self.folder = folder
        guzzle = folder / "guzzle"
        guzzle.mkdir()
        (guzzle / "load.php").write_text(
            "<?php require_once 'GuzzleHttp/autoload.php';"
        )
        manifest = {"name": "guzzlehttp/guzzle", "version": "7.4.5"}
        manifest["autoload"] = {"files": ["load.php"]}
        (guzzle / "composer.json").write_text(json.dumps(manifest))
        sources = {"guzzle": {"type": "path", "url": "guzzle"}, "packagist.org": False}
        (folder / "composer.json").write_text(json.dumps({"repositories": sources}))

    def shell(self, script, **variables):
        environment = os.environ | variables
        environment |= {
            "COMPOSER_HOME": str(self.folder / "composer-home"),
            "COMPOSER_ALLOW_SUPERUSER": "1",
            "COMPOSER_NO_INTERACTION": "1",
            "COMPOSER_NO_AUDIT": "1",
            "CHECKOUT": str(CHECKOUT),
        }
        subprocess.run(
            ["sh", "-ec", script], cwd=self.folder, env=environment, check=True
        )

    def install_from_git(self):
        """With the README's commands, from a clone of what is committed."""
        self.shell("""
            git init --quiet --bare --initial-branch main turnwise.git
            git -C turnwise.git fetch --quiet --update-shallow "$CHECKOUT" HEAD:refs/heads/main
        """)
        url = (self.folder / "turnwise.git").as_uri()
        self.shell(readme_blocks("console")[0], TURNWISE_REPOSITORY=url)

    def install_from_archive(self):
        """Of the files as they are now."""
        self.shell("""
            mkdir -p source/clients unpacked
            cp "$CHECKOUT/composer.json" "$CHECKOUT"/LICENSE-* source
            cp -R "$CHECKOUT/clients/php" source/clients
            composer --working-dir source config version 0.0.1
            composer --working-dir source archive --format tar --dir "$PWD" --file package
            rm -r source
            tar -xf package.tar -C unpacked
            composer config repositories.turnwise path unpacked
            composer require turnwise/turnwise
        """)
