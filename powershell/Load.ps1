# Loads the uploaded module as a script block, to which no execution policy applies, not even one set by Group Policy.

function Get-BytesHash([byte[]]$Bytes) {
    [BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($Bytes)).Replace('-', '').ToLowerInvariant()
}

function Read-Upload($Path, $Sha256) {
    try { $bytes = [IO.File]::ReadAllBytes((Convert-Path -LiteralPath $Path)) } catch { $bytes = @(0) }
    if ((Get-BytesHash $bytes) -ne $Sha256) { Stop-Call UploadDamaged $Path }
    [Text.Encoding]::UTF8.GetString($bytes)
}

function Invoke-Module($Encoded) {
    $call = ConvertFrom-Json ([Text.Encoding]::UTF8.GetString([Convert]::FromBase64String($Encoded)))
    . ([scriptblock]::Create((Read-Upload "C:\k\casement\store\$($call.module)" $call.module)))
    Invoke-Operation $call
}
