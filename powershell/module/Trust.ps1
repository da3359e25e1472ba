# Manages the machine's root store. Each import is recorded first, and only recorded certificates are ever removed.

function Read-CertificateFile($Path) {
    $text = if (Test-Path -LiteralPath $Path) { [IO.File]::ReadAllText((Convert-Path -LiteralPath $Path)) } else { '' }
    $block = '-----BEGIN CERTIFICATE-----([^-]*)-----END CERTIFICATE-----'
    # WMCO's record has a comment before each certificate.
    $damaged = [regex]::Replace($text, "(?m)$block|^#.*", '').Trim() -ne ''
    $found = [ordered]@{}
    foreach ($match in [regex]::Matches($text, $block)) {
        try {
            $bytes = [Convert]::FromBase64String($match.Groups[1].Value)
            $certificate = New-Object Security.Cryptography.X509Certificates.X509Certificate2 (, $bytes)
            $found[$certificate.Thumbprint] = $certificate
        }
        catch { $damaged = $true }
    }
    @{ certificates = $found; damaged = $damaged }
}

function Write-CertificateFile($Path, $Certificates) {
    $blocks = foreach ($certificate in $Certificates) {
        $lines = [Convert]::ToBase64String($certificate.RawData) -replace '(.{1,64})', "`$1`n"
        "-----BEGIN CERTIFICATE-----`n$lines-----END CERTIFICATE-----`n"
    }
    Write-TextFile $Path (@($blocks) -join '')
}

function Use-RootStore($Access, [scriptblock]$Work) {
    $store = New-Object Security.Cryptography.X509Certificates.X509Store 'Root', 'LocalMachine'
    $store.Open($Access)
    try { & $Work $store } finally { $store.Close() }
}

function Compare-TrustedRoot($Roots, $Wanted) {
    $record = Read-CertificateFile $Roots.record
    $present = @(Use-RootStore 'ReadOnly' { param($store) foreach ($root in $store.Certificates) { $root.Thumbprint } })
    $imported = @($record.certificates.Values)
    @{
        damaged = $record.damaged
        kept = @($imported | Where-Object { $Wanted.Contains($_.Thumbprint) })
        withdrawn = @($imported | Where-Object { -not $Wanted.Contains($_.Thumbprint) })
        missing = @($Wanted.Values | Where-Object { $present -notcontains $_.Thumbprint })
    }
}

function Get-TrustedRootState($Roots) {
    $difference = Compare-TrustedRoot $Roots (Read-CertificateFile $Roots.bundle).certificates
    $hasRecord = Test-Path -LiteralPath $Roots.record
    $isRight = $hasRecord -and -not ($difference.damaged -or $difference.missing -or $difference.withdrawn)
    @{ exists = $true; isRight = $isRight; sha256 = Get-ContentHash $Roots.bundle $true }
}

function Sync-TrustedRoot($Manifest, $Roots, $Wanted) {
    $difference = Compare-TrustedRoot $Roots $Wanted
    $hasRecord = Test-Path -LiteralPath $Roots.record
    if ($difference.damaged -or ($Manifest.recordsRoots -and -not $hasRecord)) {
        $Manifest.warning = "$($Roots.record) was damaged or deleted, so a withdrawn CA may stay trusted. Check Cert:\LocalMachine\Root."
    }
    elseif ($hasRecord -and -not $difference.missing -and -not $difference.withdrawn -and $Manifest.recordsRoots) { return }
    Use-RootStore 'ReadWrite' {
        param($store)
        foreach ($certificate in $difference.withdrawn) { $store.Remove($certificate) }
        $known = @(foreach ($certificate in $difference.kept) { $certificate.Thumbprint })
        Write-CertificateFile $Roots.record ($difference.kept + @($difference.missing | Where-Object { $known -notcontains $_.Thumbprint }))
        foreach ($certificate in $difference.missing) { $store.Add($certificate) }
    }
    $Manifest.recordsRoots = $true
    Save-Manifest $Manifest
}

function Set-TrustedRoot($Manifest, $Roots) {
    Sync-TrustedRoot $Manifest $Roots (Read-CertificateFile $Roots.bundle).certificates
}

function Remove-TrustedRoot($Manifest, $Roots) {
    Sync-TrustedRoot $Manifest $Roots @{}
    $Manifest.recordsRoots = $false
    Save-Manifest $Manifest
    Remove-File $Roots.record
}
