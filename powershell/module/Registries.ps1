# containerd passes a registry's login on to whichever token server the registry names, even over plain HTTP.

$Curl = 'C:\Windows\System32\curl.exe'

# So that a registry is asked by the route that containerd takes.
function Use-RuntimeProxy($Manifest, $Request) {
    $services = @(Select-Kind (@($Request.target.resources) + @($Manifest.committed.resources)) 'service')
    $stored = "$StateFolder\store\$(($services | Where-Object { $_.name -eq 'containerd' } | Select-Object -First 1).environment)"
    if (-not (Test-Path -LiteralPath $stored -PathType Leaf)) { return }
    foreach ($line in [IO.File]::ReadAllText((Convert-Path -LiteralPath $stored)).Split("`n")) {
        $name, $value = $line -split '=', 2
        [Environment]::SetEnvironmentVariable($name, $value)
    }
}

# The request holds no secret, and a private CA may not be on the host yet, so the certificate is not checked.
function Assert-SecureTokenRealm($Manifest, $Request, $Files) {
    $registries = @(foreach ($file in $Files) { $file.logsInTo }) | Where-Object { $_ } | Select-Object -Unique
    if ($registries) { Use-RuntimeProxy $Manifest $Request }
    foreach ($registry in $registries) {
        $answer = @(& $Curl --disable --silent --insecure --include --max-time 5 "https://$registry/v2/")
        if ($answer -match '^www-authenticate:.*\bbearer\b.*\brealm\s*=\s*"?http:') { Stop-Call InsecureTokenRealm $registry }
    }
}
