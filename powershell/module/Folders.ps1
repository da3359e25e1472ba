# Manages folders, their ACLs, and the files that the node leaves in them.

function Test-FolderProtected($Path) {
    $sddl = (Get-Acl -LiteralPath $Path).Sddl
    $trusted = '(BA|SY|S-1-5-32-544|S-1-5-18)'
    $sddl -cmatch "^O:${trusted}(G:[^:]+)?D:P[A-Z]*(\(A;[A-Z]*;\w+;;;$trusted\))+(S:.*)?$"
}

function Get-DirectoryState($Directory) {
    $exists = Test-Path -LiteralPath $Directory.name -PathType Container
    @{ exists = $exists; isProtected = $exists -and $Directory.protect -and (Test-FolderProtected $Directory.name) }
}

function Set-Directory($Directory) {
    $state = Get-DirectoryState $Directory
    if (-not $state.exists) { $null = New-Item -ItemType Directory -Force -Path $Directory.name }
    if ($Directory.protect -and -not $state.isProtected) { Protect-Folder $Directory.name }
}

function Select-MatchingEntry($Folder, $Patterns) {
    if (-not $Patterns) { return }
    foreach ($name in Get-EntryName $Folder) {
        if (@($Patterns | Where-Object { $name -like $_ })) { $name }
    }
}

function Clear-StaleEntry($Directory) {
    foreach ($name in Select-MatchingEntry $Directory.name $Directory.stale) { Remove-Tree "$($Directory.name)\$name" }
}

# Records a folder's original state, so that removal can restore it.
function Get-DirectoryHistory($Directory) {
    $path = $Directory.name
    $entries = @(Get-EntryName $path)
    $madeForState = $entries.Count -eq 1 -and "$path\$($entries[0])" -eq $StateFolder
    if ($madeForState -or -not (Test-Path -LiteralPath $path)) { return @{ existed = $false } }
    @{ existed = $true; acl = [string](Get-Acl -LiteralPath $path).Sddl; kept = @(Select-MatchingEntry $path $Directory.sweep) }
}

function Remove-Directory($Manifest, $Entry) {
    $path = $Entry.resource.name
    if (-not (Test-Path -LiteralPath $path)) { return }
    Clear-StaleEntry $Entry.resource
    foreach ($name in Select-MatchingEntry $path $Entry.resource.sweep) {
        $isOwners = $Entry.kept -contains $name -or (Test-ForeignCniFile $Manifest $path $name)
        if (-not $isOwners) { Remove-Tree "$path\$name" }
    }
    if (-not $Entry.existed) { Remove-EmptyFolder $path }
    elseif ($Entry.resource.protect -and $Entry.acl) { Set-FolderAcl $path $Entry.acl }
}

function Remove-EmptyFolder($Path) {
    if ((Test-Path -LiteralPath $Path) -and -not @(Get-EntryName $Path)) { Remove-Tree $Path }
}
