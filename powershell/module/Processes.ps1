# Processes are found by their executable's path, so that an unrelated process of the same name is never killed.

function Get-ProgramProcess($Paths) {
    Get-CimInstance Win32_Process | Where-Object { $_.ExecutablePath -and $Paths -contains $_.ExecutablePath }
}

function Stop-ProcessTree($Process, $All) {
    Stop-Process -Id $Process.ProcessId -Force -ErrorAction SilentlyContinue
    foreach ($other in $All) {
        # Windows reuses process IDs, so a process older than its "parent" is someone else's child.
        $isChild = $other.ParentProcessId -eq $Process.ProcessId -and $other.CreationDate -ge $Process.CreationDate
        if ($isChild -and $other.ProcessId -ne $Process.ProcessId) { Stop-ProcessTree $other $All }
    }
}

function Stop-Program($Paths, $GraceSeconds) {
    if (-not $Paths -or (Wait-Until { -not @(Get-ProgramProcess $Paths) } $GraceSeconds)) { return }
    $all = @(Get-CimInstance Win32_Process)
    foreach ($process in Get-ProgramProcess $Paths) { Stop-ProcessTree $process $all }
    if (-not (Wait-Until { -not @(Get-ProgramProcess $Paths) } 30)) {
        Stop-Call ProcessStuck "a process of $($Paths -join ' or ') could not be ended. End it by hand, or restart the host."
    }
}

# The arguments arrive already quoted, because PowerShell 5.1 loses quotes when it builds a command line.
function Invoke-Program($Request) {
    $capture = "$StateFolder\incoming\$([guid]::NewGuid())"
    $options = @{ RedirectStandardOutput = "$capture.out"; RedirectStandardError = "$capture.err" }
    if ($Request.arguments) { $options.ArgumentList = $Request.arguments }
    try {
        $process = Start-Process -FilePath $Request.program @options -NoNewWindow -Wait -PassThru
        @{
            exitCode = $process.ExitCode
            stdout = [IO.File]::ReadAllText((Convert-Path -LiteralPath "$capture.out"))
            stderr = [IO.File]::ReadAllText((Convert-Path -LiteralPath "$capture.err"))
        }
    }
    finally { foreach ($stream in 'out', 'err') { Remove-File "$capture.$stream" } }
}
