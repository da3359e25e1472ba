function Get-SshPort {
    $path = 'C:\ProgramData\ssh\sshd_config'
    $lines = @(if (Test-Path -LiteralPath $path) { Get-Content -LiteralPath $path })
    @(foreach ($line in $lines) { if ($line -match '^\s*Port[\s=]+(\d+)') { $Matches[1] } }) + '22' | Select-Object -First 1
}

# sshd makes its keys as it first starts.
function Get-HostKey {
    $path = 'C:\ProgramData\ssh\ssh_host_ed25519_key.pub'
    foreach ($attempt in 1..10) {
        if (Test-Path -LiteralPath $path) { return ("$(Get-Content -LiteralPath $path)" -split ' ')[0, 1] -join ' ' }
        Start-Sleep -Milliseconds 300
    }
}

function Initialize-Host($Key, [switch]$KeysOnly) {
    $ProgressPreference = 'SilentlyContinue'
    $ErrorActionPreference = 'Stop'
    if ("$(whoami.exe /groups /fo csv /nh)" -notmatch 'S-1-16-(12288|16384)') {
        throw 'Run this in a PowerShell that was started with "Run as administrator".'
    }
    Install-OpenSsh 3
    # Where sshd runs already, its owner has decided who may reach it, and how.
    $wasRunning = "$((Get-Service -Name sshd).Status)" -eq 'Running'
    Set-Service -Name sshd -StartupType Automatic
    # Its first start writes sshd_config.
    Start-Service -Name sshd
    if ($KeysOnly -or -not $wasRunning) { Disable-PasswordLogin }
    if (-not $wasRunning) { Open-SshPort (Get-SshPort) }
    Add-AuthorizedKey $Key
    'Any enabled administrator of this host can now log in with the key. For its entry in windows-instances:'
    "port=$(Get-SshPort)"
    foreach ($hostKey in @(Get-HostKey)) { "hostKey=$hostKey" }
}
