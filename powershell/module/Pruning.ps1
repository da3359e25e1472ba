# Keeps logs and dated certificates from filling the disk.

function Limit-Log($Path, $Limits) {
    $log = Get-Item -LiteralPath $Path -ErrorAction SilentlyContinue
    if (-not $log) { return }
    $folder = $Path.Substring(0, $Path.LastIndexOf('\'))
    $stem = $log.Name -replace '\.log$'
    # An open log cannot be renamed, so it is copied. The margin lets a program that rotates its own log do so first.
    if ($log.Length -gt $Limits.logBytes * 1.25) {
        Copy-Item -LiteralPath $Path -Destination "$folder\$stem-$((Get-Date).ToString('yyyyMMdd-HHmmss', [cultureinfo]::InvariantCulture)).log"
        $stream = [IO.File]::Open((Get-NativePath $Path), 'Open', 'ReadWrite', 'ReadWrite')
        try { $stream.SetLength(0) } finally { $stream.Dispose() }
    }
    $oldest = (Get-Date).ToUniversalTime().AddSeconds(-$Limits.logSeconds)
    $place = 0
    foreach ($name in Get-EntryName $folder | Where-Object { $_ -match "^$stem-\d{8}-\d{6}\.log$" } | Sort-Object -Descending) {
        $isOld = (Get-Item -LiteralPath "$folder\$name").LastWriteTimeUtc -lt $oldest
        if (++$place -gt $Limits.logFiles -or $isOld) { Remove-File "$folder\$name" }
    }
}

# Keeps the last two dated files, and the one in use, which may be older if the clock has been set back.
function Limit-DatedFile($Folder, $Pattern) {
    $older = @(Select-MatchingEntry $Folder @($Pattern) | Sort-Object -Descending | Select-Object -Skip 2)
    if (-not $older) { return }
    $inUse = @(foreach ($name in Select-MatchingEntry $Folder '*-current.pem') { Get-ContentHash "$Folder\$name" })
    foreach ($name in $older) {
        if ($inUse -notcontains (Get-ContentHash "$Folder\$name")) { Remove-File "$Folder\$name" }
    }
}

function Invoke-Prune($Manifest) {
    $resources = $Manifest.committed.resources
    foreach ($directory in Select-Kind $resources 'directory') {
        foreach ($pattern in $directory.dated) { Limit-DatedFile $directory.name $pattern }
    }
    foreach ($task in Select-Entry $Manifest 'task') {
        $logs = @($DaemonLog) + @(foreach ($service in Select-Kind $resources 'service') { $service.logFile })
        foreach ($log in $logs) { if ($log) { Limit-Log $log $task.resource.limits } }
    }
}
