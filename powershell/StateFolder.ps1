# Makes the folder that everything else is uploaded into. A new host gets this on the command line.

$StateFolder = 'C:\k\casement'

function Set-FolderAcl($Path, $Sddl) {
    $acl = Get-Acl -LiteralPath $Path
    $acl.SetSecurityDescriptorSddlForm($Sddl)
    Set-Acl -LiteralPath $Path -AclObject $acl
}

# Full control for SYSTEM and Administrators, and nothing inherited.
function Protect-Folder($Path) {
    Set-FolderAcl $Path 'O:BAG:SYD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)'
}

function Initialize-StateFolder {
    $null = New-Item -ItemType Directory -Force -Path $StateFolder
    Protect-Folder $StateFolder
    foreach ($name in 'incoming', 'store') { $null = New-Item -ItemType Directory -Force -Path "$StateFolder\$name" }
}
