# A new Machine's first-boot script, which some clouds run again at every boot. It only sets up SSH access.

function Enable-Administrator {
    # Azure's image has its own user. Elsewhere, the built-in administrator's name is localised but its SID ends in 500.
    if (Get-LocalUser | Where-Object { $_.Name -eq 'capi' }) { return }
    $user = Get-LocalUser | Where-Object { "$($_.SID)" -like '*-500' }
    if ($user.Enabled) { return }
    # The password is random and never used. The prefix satisfies the complexity policy.
    $password = ConvertTo-SecureString "Aa1!$([guid]::NewGuid())$([guid]::NewGuid())" -AsPlainText -Force
    Set-LocalUser -Name $user.Name -Password $password
    Enable-LocalUser -Name $user.Name
}

# Listing any port in sshd_config disables the default one, so that is listed too.
function Add-SshPort($Port) {
    $path = 'C:\ProgramData\ssh\sshd_config'
    $lines = @(Get-Content -LiteralPath $path)
    if ($Port -eq '22' -or $lines -contains "Port $Port") { return }
    $default = @(if (-not ($lines -match '^\s*Port\b')) { 'Port 22' })
    Set-Content -LiteralPath $path -Encoding Ascii -Value ($default + "Port $Port" + $lines)
}

function Initialize-Machine($Key, $SshPort) {
    $ProgressPreference = 'SilentlyContinue'
    $ErrorActionPreference = 'Stop'
    Enable-Administrator
    Install-OpenSsh 30
    Set-Service -Name sshd -StartupType Automatic
    # sshd writes sshd_config when it first starts.
    Start-Service -Name sshd
    Add-SshPort $SshPort
    Disable-PasswordLogin
    Add-AuthorizedKey $Key
    Open-SshPort $SshPort
}
