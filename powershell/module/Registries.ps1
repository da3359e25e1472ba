# containerd passes a registry's login on to whichever token server the registry names, even over plain HTTP.

$Curl = 'C:\Windows\System32\curl.exe'

# Applies containerd's proxy variables, so that a registry is checked over the route that containerd takes.
function Use-RuntimeProxy($Manifest, $Request) {
    $services = @(Select-Kind (@($Request.target.resources) + @($Manifest.committed.resources)) 'service')
    $stored = "$StateFolder\store\$(($services | Where-Object { $_.name -eq 'containerd' } | Select-Object -First 1).environment)"
    if (-not (Test-Path -LiteralPath $stored -PathType Leaf)) { return }
    foreach ($line in [IO.File]::ReadAllText((Convert-Path -LiteralPath $stored)).Split("`n")) {
        $name, $value = $line -split '=', 2
        [Environment]::SetEnvironmentVariable($name, $value)
    }
}

# Returns the registries that do not answer, and fails if one names a token server over plain HTTP.
# The request holds no secret, and a private CA may not be on the host yet, so the certificate is not checked.
function Get-SilentRegistry($Manifest, $Request, $Files) {
    $registries = @(foreach ($file in $Files) { $file.logsInTo }) | Where-Object { $_ } | Select-Object -Unique
    if ($registries) { Use-RuntimeProxy $Manifest $Request }
    foreach ($registry in $registries) {
        $answer = @(& $Curl --disable --silent --insecure --include --max-time 5 "https://$registry/v2/")
        if ($answer -match '^www-authenticate:.*\bbearer\b.*\brealm\s*=\s*"?http:') { Stop-Call InsecureTokenRealm $registry }
        # A proxy's own 200 comes first, so only the last status counts. A server error names no token server, so it is
        # no answer.
        $status = $answer | Where-Object { $_ -match '^HTTP/' } | Select-Object -Last 1
        if ($LASTEXITCODE -ne 0 -or $status -notmatch '^HTTP/\S+ (2\d\d|3\d\d|40[134])') { $registry }
    }
}

# Stores a copy of a hosts.toml with only the logins of the registries that answered, and returns it as a resource.
function New-FileWithCheckedLogin($File, $Silent) {
    Move-UploadToStore $File
    $checked = @($File.logsInTo | Where-Object { $Silent -notcontains $_ })
    $registry = ''
    # A login belongs to the last URL before it: the server's, or that of a [host] table.
    $lines = foreach ($line in [IO.File]::ReadAllText((Convert-Path -LiteralPath "$StateFolder\store\$($File.sha256)")).Split("`n")) {
        if ($line -match '^(server = |\[host\.)"https?://([^/"]+)') { $registry = $Matches[2] }
        if ($line -notmatch '^Authorization = ' -or $checked -contains $registry) { $line }
    }
    $text = $lines -join "`n"
    $sha256 = Get-BytesHash ([Text.Encoding]::UTF8.GetBytes($text))
    Write-TextFile "$StateFolder\store\$sha256" $text
    [pscustomobject]@{ kind = 'file'; name = $File.name; live = $true; sha256 = $sha256; source = $sha256; text = $true; restarts = @() }
}

# Takes new logins out of the request while their registry cannot be checked, and returns those registries.
# A file with an earlier login is left unchanged. The next audit sees the difference and tries again.
function Remove-UncheckedLogin($Manifest, $Request) {
    $installed = @(Select-Kind @(Select-Live $Manifest) 'file')
    $known = @(foreach ($file in $installed + @(Select-Kind $Manifest.previousLive.resources 'file')) { $file.sha256 })
    $new = @(Select-Kind @(Select-Allowed $Request 'set' $Request.target.resources) 'file' | Where-Object { $_.logsInTo -and $known -notcontains $_.sha256 })
    $silent = @(Get-SilentRegistry $Manifest $Request $new)
    if (-not $silent) { return }
    $Request.target.resources = @(foreach ($resource in $Request.target.resources) {
            if ($new -notcontains $resource -or -not ($resource.logsInTo | Where-Object { $silent -contains $_ })) { $resource; continue }
            $earlier = $installed | Where-Object { $_.name -eq $resource.name -and $_.logsInTo }
            if ($earlier) { $earlier } else { New-FileWithCheckedLogin $resource $silent }
        })
    $silent
}
