# After adoption Casement owns everything that WMCO created, so removal deletes all of it, including pod networks.

function Get-RegistryResource($Folder) {
    foreach ($name in Get-EntryName $Folder) {
        [pscustomobject]@{ kind = 'directory'; name = "$Folder\$name"; live = $true; protect = $false; sweep = @(); stale = @() }
        [pscustomobject]@{ kind = 'file'; name = "$Folder\$name\hosts.toml"; live = $true; sha256 = ''; source = ''; text = $true; restarts = @() }
    }
}

function Add-Inherited($Manifest, $Target) {
    $resources = @($Target.resources) + @($Target.adopted.live) + @(Get-RegistryResource $Target.adopted.registries)
    $Manifest.installed = @(foreach ($resource in $resources) { [pscustomobject]@{ resource = $resource; existed = $false } })
    $Manifest.keptNetworks = @()
    # The values are saved for rollback. They may hold a password, so they are kept out of targets.
    $variables = @(Select-Kind $Target.resources 'machineVariable')
    $Manifest.foundVariables = @(foreach ($variable in $variables) { @{ name = $variable.name; value = Get-MachineVariable $variable } })
    Save-Manifest $Manifest
}
