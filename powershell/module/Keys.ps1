# Manages authorised SSH keys. It preserves each file's ACL, and every line that Casement did not write.

$AdministratorKeys = 'C:\ProgramData\ssh\administrators_authorized_keys'

function Get-KeyLine($Path) {
    if (Test-Path -LiteralPath $Path) { [IO.File]::ReadAllText((Convert-Path -LiteralPath $Path)) -split '\r?\n' | Where-Object { $_ } }
}

function Test-KeyLine($Line, $Keys) {
    $Line -notmatch '^\s*#' -and @($Keys | Where-Object { $_ -and $Line.Contains($_) }).Count -gt 0
}

function Test-EarlierKey($Keys) {
    @(foreach ($path in $Keys.files) { Get-KeyLine $path | Where-Object { Test-KeyLine $_ $Keys.earlier } }).Count -gt 0
}

function Sync-AuthorizedKey($Keys) {
    foreach ($path in $Keys.files) {
        $before = @(Get-KeyLine $path)
        $lines = @($before | Where-Object { -not ($Keys.withdraw -and (Test-KeyLine $_ $Keys.earlier)) })
        if (-not @($lines | Where-Object { Test-KeyLine $_ @($Keys.wanted) })) {
            # Restrictions such as from= are copied to the new key.
            $options = foreach ($line in $before) {
                foreach ($key in $Keys.earlier) { if (Test-KeyLine $line @($key)) { $line.Substring(0, $line.IndexOf($key)) } }
            }
            $lines += "$(@($options)[0])$($Keys.wanted)"
        }
        if (($lines -join "`n") -ceq ($before -join "`n")) { continue }
        # The file is written in place: a temporary one would inherit the folder's ACL, and sshd ignores one that others
        # can read.
        $stream = [IO.File]::Open((Get-NativePath $path), 'Open', 'Write', 'Read')
        try {
            $bytes = [Text.Encoding]::UTF8.GetBytes(($lines -join "`n") + "`n")
            $stream.Write($bytes, 0, $bytes.Length)
            $stream.SetLength($bytes.Length)
            $stream.Flush($true)
        }
        finally { $stream.Dispose() }
    }
}

# Records withdrawn keys so that the daemon keeps removing them, because user data may restore a key at any boot.
function Set-AuthorizedKey($Manifest, $Request) {
    $earlier = @(@($Manifest.sshKeys.earlier) + @($Manifest.sshKeys.wanted) + @($Request.earlier) | Where-Object { $_ -and $_ -cne $Request.wanted } | Select-Object -Unique)
    $known = $earlier + $Request.wanted
    $files = @($AdministratorKeys, "$env:USERPROFILE\.ssh\authorized_keys" | Where-Object { Get-KeyLine $_ | Where-Object { Test-KeyLine $_ $known } })
    $Manifest.sshKeys = @{ wanted = $Request.wanted; earlier = $earlier; files = $files; withdraw = $Request.withdraw }
    Save-Manifest $Manifest
    Sync-AuthorizedKey $Manifest.sshKeys
    Test-EarlierKey $Manifest.sshKeys
}
