# Compiles the C# that lies beside this file, unless that has been done, and serves calls until standard input ends.
$ErrorActionPreference = 'Stop'
$ErrorView = 'NormalView'
$assembly = Join-Path $PSScriptRoot 'engine.dll'
if (-not (Test-Path $assembly)) {
    Add-Type -Path (Get-ChildItem $PSScriptRoot -Filter '*.cs').FullName -OutputAssembly $assembly
}
# Loading by path would resolve it, and the folders above this one may be closed to us.
$null = [Reflection.Assembly]::Load([IO.File]::ReadAllBytes($assembly))
$env:PSModulePath = ''
$env:PATH = ''
[Lab.Server]::Run()
