# Collects what "casement check" needs beyond preflight. It changes nothing, and is sent on the command line.

function Get-RestartReason {
    $key = 'HKLM:\SOFTWARE\Microsoft\Windows\CurrentVersion'
    if (Test-Path -LiteralPath "$key\Component Based Servicing\RebootPending") { 'Windows servicing' }
    if (Test-Path -LiteralPath "$key\WindowsUpdate\Auto Update\RebootRequired") { 'Windows Update' }
    $tcp = Get-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Services\Tcpip\Parameters
    if ($tcp.'NV Hostname' -ne $tcp.Hostname) { "the new name $($tcp.'NV Hostname')" }
    # A desktop Windows has no such command.
    if (-not (Get-Command Get-WindowsFeature -ErrorAction Ignore)) { return }
    if ("$((Get-WindowsFeature -Name Containers).InstallState)" -like '*Pending') { 'the Containers feature' }
}

function Get-Readiness($Encoded) {
    $api = ConvertFrom-Json ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($Encoded)))
    $runtimes = Get-CimInstance Win32_Process -Filter "Name='containerd.exe'"
    @{
        restartReasons = @(Get-RestartReason)
        runtimes = @(foreach ($process in $runtimes) { "$($process.ExecutablePath)" })
        reachesApi = [bool]($api.host -and (Test-NetConnection -ComputerName $api.host -Port $api.port -InformationLevel Quiet -WarningAction SilentlyContinue))
    }
}
