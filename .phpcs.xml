<?xml version="1.0"?>
<ruleset name="Turnwise">
    <rule ref="PSR12"/>
    <rule ref="Generic.PHP.Syntax"/>
    <rule ref="Generic.PHP.RequireStrictTypes"/>
</ruleset>
