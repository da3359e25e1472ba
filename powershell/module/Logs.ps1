# Reads the last lines of logs.

function Get-LogTail($Service) {
    if (-not $Service.logFile) { return }
    if (-not (Test-Path -LiteralPath $Service.logFile)) { return "$($Service.logFile) is empty" }
    $lines = @(Get-Content -LiteralPath $Service.logFile -Tail 3 -Encoding UTF8)
    "$($Service.logFile) ends: $($lines -join ' | ')"
}

# Get-Content attaches provider objects to each line, which PowerShell 5.1 would write into the JSON.
function Read-NodeLog($Manifest, $Count) {
    $services = @(foreach ($entry in Select-Entry $Manifest 'service') { $entry.resource }) + @{ name = 'daemon'; logFile = $DaemonLog }
    foreach ($service in $services | Where-Object { $_.logFile }) {
        $lines = if (Test-Path -LiteralPath $service.logFile) { Get-Content -LiteralPath $service.logFile -Tail $Count -Encoding UTF8 }
        @{ service = $service.name; path = $service.logFile; lines = @(foreach ($line in $lines) { "$line" -replace '(?s)^(.{500}).+', '$1...' }) }
    }
}
