# Every command starts with this. Some shells lose exit codes and stderr, so one marked reply carries the outcome.

$ProgressPreference = 'SilentlyContinue'
$ErrorActionPreference = 'Stop'

function Stop-Call($Reason, $Message) {
    $fault = New-Object Exception $Message
    $fault.Data['reason'] = $Reason
    throw $fault
}

function Send-Reply($Work) {
    try { $reply = @{ value = & $Work } }
    catch { $reply = @{ reason = "$($_.Exception.Data['reason'])"; error = "$_" } }
    $json = ConvertTo-Json $reply -Depth 20 -Compress
    '<casement>' + [Convert]::ToBase64String([Text.Encoding]::UTF8.GetBytes($json)) + '</casement>'
}
