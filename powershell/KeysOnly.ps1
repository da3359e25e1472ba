# sshd takes the first value that it reads.
function Disable-PasswordLogin {
    $path = 'C:\ProgramData\ssh\sshd_config'
    $own = 'PasswordAuthentication no', 'PubkeyAuthentication yes'
    $rest = @(Get-Content -LiteralPath $path | Where-Object { $_ -notmatch '^\s*(Password|Pubkey)Authentication\b' })
    Set-Content -LiteralPath $path -Encoding Default -Value ($own + $rest)
    Restart-Service -Name sshd
}
