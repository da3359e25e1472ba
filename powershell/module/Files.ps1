# Installs files through a store in which each is named by its SHA-256.

function Wait-Until([scriptblock]$Condition, $Seconds) {
    $clock = [Diagnostics.Stopwatch]::StartNew()
    while (-not (& $Condition)) {
        if ($clock.Elapsed.TotalSeconds -ge $Seconds) { return $false }
        # Polling starts fast, because most waits are short and the node may be out of service.
        Start-Sleep -Milliseconds ([Math]::Min(200, 20 + [int]($clock.ElapsedMilliseconds / 50)))
    }
    $true
}

# Retries an action, because virus scanners and exiting processes lock files briefly.
function Invoke-WithRetry([scriptblock]$Action) {
    $succeeded = Wait-Until { try { $null = & $Action; $true } catch { $false } } 5
    if (-not $succeeded) { $null = & $Action }
}

# Resolves a path for .NET, which ignores PowerShell's drives and location. Only the folder must exist.
function Get-NativePath($Path) {
    $at = $Path.LastIndexOf('\')
    [IO.Path]::Combine((Convert-Path -LiteralPath $Path.Substring(0, $at + 1)), $Path.Substring($at + 1))
}

function Get-ContentHash($Path, $IsText) {
    if (-not (Test-Path -LiteralPath $Path -PathType Leaf)) { return '' }
    if (-not $IsText) { return (Get-FileHash -LiteralPath $Path -Algorithm SHA256).Hash.ToLowerInvariant() }
    # Latin-1 maps every byte to one character and back.
    $latin1 = [Text.Encoding]::GetEncoding(28591)
    $text = $latin1.GetString([IO.File]::ReadAllBytes((Convert-Path -LiteralPath $Path)))
    Get-BytesHash $latin1.GetBytes($text.Replace("`r`n", "`n"))
}

# Writes atomically, so that a power cut leaves either the old text or the new.
function Write-TextFile($Path, $Text) {
    $native = Get-NativePath $Path
    $bytes = [Text.Encoding]::UTF8.GetBytes($Text)
    $stream = [IO.File]::Create("$native.casement-new")
    try {
        $stream.Write($bytes, 0, $bytes.Length)
        $stream.Flush($true)
    }
    finally { $stream.Dispose() }
    if (Test-Path -LiteralPath $Path) {
        Invoke-WithRetry { [IO.File]::Replace("$native.casement-new", $native, [NullString]::Value) }
    }
    else { Move-Item -LiteralPath "$Path.casement-new" -Destination $Path }
}

function Remove-File($Path) {
    Invoke-WithRetry { if (Test-Path -LiteralPath $Path) { Remove-Item -LiteralPath $Path -Force } }
}

# Deletes a tree without following links. Remove-Item -Recurse would follow a pod's volume links and delete its data.
function Remove-Tree($Path) {
    $item = Get-Item -LiteralPath $Path -Force -ErrorAction SilentlyContinue
    if (-not $item) { return }
    if ($item.Attributes -band [IO.FileAttributes]::ReparsePoint) { $item.Delete(); return }
    if ($item.PSIsContainer) {
        foreach ($name in Get-EntryName $Path) { Remove-Tree "$Path\$name" }
    }
    Remove-File $Path
}

function Get-EntryName($Folder) {
    if (-not (Test-Path -LiteralPath $Folder -PathType Container)) { return }
    foreach ($item in Get-ChildItem -LiteralPath $Folder -Force) { [string]$item.Name }
}

# Returns true if the store has a verified copy. It imports one from an upload or from the destination if needed.
function Import-Blob($File) {
    $stored = "$StateFolder\store\$($File.sha256)"
    $uploaded = "$StateFolder\incoming\$($File.sha256)"
    if ((Get-ContentHash $stored) -eq $File.sha256) { return $true }
    Remove-File $stored
    if (-not (Test-Path -LiteralPath $uploaded) -and (Get-ContentHash $File.name) -eq $File.sha256) {
        Copy-Item -LiteralPath $File.name -Destination $uploaded
    }
    if ((Get-ContentHash $uploaded) -ne $File.sha256) {
        Remove-File $uploaded
        return $false
    }
    Move-Item -LiteralPath $uploaded -Destination $stored
    $true
}

# The upload is not hashed here, because every use of the store verifies the hash.
function Move-UploadToStore($File) {
    $uploaded = "$StateFolder\incoming\$($File.sha256)"
    if (-not (Test-Path -LiteralPath $uploaded)) { return }
    Invoke-WithRetry { Move-Item -LiteralPath $uploaded -Destination "$StateFolder\store\$($File.sha256)" -Force }
}

function Get-MissingBlob($Files) {
    foreach ($file in $Files) { if (-not (Import-Blob $file)) { $file.sha256 } }
}

# The file is copied because a copy, unlike a move, inherits the ACL of its new folder.
function Copy-BlobBeside($File) {
    $stored = "$StateFolder\store\$($File.sha256)"
    $copy = "$($File.name).casement-new"
    Remove-File $copy
    if (Test-Path -LiteralPath $stored) { Copy-Item -LiteralPath $stored -Destination $copy }
    if ((Get-ContentHash $copy) -ne $File.sha256) {
        Remove-File $copy
        Stop-Call NotStaged "the staged copy of $($File.name) is missing or damaged"
    }
}

function Complete-FileCopy($File) {
    Invoke-WithRetry { Move-Item -LiteralPath "$($File.name).casement-new" -Destination $File.name -Force }
}

function Clear-Store($Keep) {
    foreach ($name in Get-EntryName "$StateFolder\store") {
        if ($Keep -notcontains $name) { Remove-File "$StateFolder\store\$name" }
    }
    foreach ($name in Get-EntryName "$StateFolder\incoming") { Remove-File "$StateFolder\incoming\$name" }
}
