# Distinguishes the CNI DaemonSet's files from those that the host's owner put in the same folders.

$CniBinFolder = 'C:\opt\cni\bin'
$CniConfigFolder = 'C:\etc\cni\net.d'

function Get-CniFile {
    foreach ($folder in $CniBinFolder, $CniConfigFolder) {
        foreach ($name in Get-EntryName $folder) { "$folder\$name" }
    }
}

# Lists the configuration that containerd loads, which is the first by name, and the programs and files that it names.
# A configuration that existed before the join is skipped.
function Get-LoadedCniFile($Manifest) {
    $entry = Select-Entry $Manifest 'directory' | Where-Object { $_.resource.name -eq $CniConfigFolder }
    $configs = Select-MatchingEntry $CniConfigFolder '*.conf', '*.conflist', '*.json' |
        Where-Object { $entry.kept -notcontains $_ -and (Test-Path -LiteralPath "$CniConfigFolder\$_" -PathType Leaf) }
    $first = $configs | Sort-Object | Select-Object -First 1
    if (-not $first) { return }
    $text = [IO.File]::ReadAllText((Convert-Path -LiteralPath "$CniConfigFolder\$first"))
    "$CniConfigFolder\$first"
    foreach ($plugin in [regex]::Matches($text, '"type"\s*:\s*"([^"]+)"')) { "$CniBinFolder\$($plugin.Groups[1].Value).exe" }
    foreach ($file in [regex]::Matches($text, 'net\.d[\\/]+([^"\\/]+)"')) { "$CniConfigFolder\$($file.Groups[1].Value)" }
}

# Records the DaemonSet's files if the first commit did not: the join never finished, or Casement 0.1 made it.
function Save-MissingCniList($Manifest) {
    if ($null -ne $Manifest.cniFiles) { return }
    $Manifest.cniFiles = @(Get-LoadedCniFile $Manifest)
    Save-Manifest $Manifest
}

function Test-ForeignCniFile($Manifest, $Folder, $Name) {
    $Folder -in $CniBinFolder, $CniConfigFolder -and $Manifest.cniFiles -notcontains "$Folder\$Name"
}
