# Installs individual files that belong to no target.

# Puts files in place. If the folder is exclusive, everything else in it is deleted.
function Invoke-Put($Manifest, $Request) {
    $files = @($Request.files | Where-Object { (Get-ContentHash $_.name) -ne $_.sha256 })
    $missing = @(Get-MissingBlob $files)
    if ($missing) { return @{ missing = $missing } }
    Add-Installed $Manifest @($Request.directories | Where-Object { -not (Test-Path -LiteralPath $_.name) })
    foreach ($directory in $Request.directories) { Set-Directory $directory }
    if ($files) {
        $Manifest.looseFiles = @(@($Manifest.looseFiles) + @(foreach ($file in $files) { $file.name }) | Select-Object -Unique)
        Save-Manifest $Manifest
    }
    foreach ($file in $files) {
        Copy-BlobBeside $file
        Complete-FileCopy $file
    }
    if ($Request.exclusive) { Remove-OtherEntry $Request.exclusive @(foreach ($kept in $Request.files + $Request.directories) { $kept.name }) }
    @{ missing = @() }
}

function Remove-OtherEntry($Folder, $Kept) {
    foreach ($name in Get-EntryName $Folder) {
        if ($Kept -contains "$Folder\$name") { Remove-OtherEntry "$Folder\$name" $Kept } else { Remove-Tree "$Folder\$name" }
    }
}
