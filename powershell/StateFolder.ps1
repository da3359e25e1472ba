# Creates the folder that everything else is uploaded into. It is sent to a new host on the command line.

$StateFolder = 'C:\k\casement'

function Set-FolderAcl($Path, $Sddl) {
    $acl = Get-Acl -LiteralPath $Path
    $acl.SetSecurityDescriptorSddlForm($Sddl)
    Set-Acl -LiteralPath $Path -AclObject $acl
}

# Gives full control to SYSTEM and Administrators, and turns off inheritance.
function Protect-Folder($Path) {
    Set-FolderAcl $Path 'O:BAG:SYD:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)'
}

function Initialize-StateFolder {
    $null = New-Item -ItemType Directory -Force -Path $StateFolder
    Protect-Folder $StateFolder
    foreach ($name in 'incoming', 'store') { $null = New-Item -ItemType Directory -Force -Path "$StateFolder\$name" }
}
