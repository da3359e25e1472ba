# Brings the host to a target. Each step reads first, so a call that was cut off can simply be repeated.

function Invoke-Stage($Manifest, $Request) {
    if (-not (Test-FolderProtected $StateFolder)) { Protect-Folder $StateFolder }
    $resources = $Request.target.resources
    $missing = @(Get-MissingBlob @(Select-Kind $resources 'file'))
    if ($missing) { return @{ missing = $missing; observed = $null } }
    $directories = @(Select-Kind $resources 'directory')
    Add-Installed $Manifest $directories
    foreach ($directory in $directories) { Set-Directory $directory }
    @{ missing = @(); observed = Get-Observation $Manifest $resources }
}

# With a list of changes the host makes only those; with none it makes all.
function Select-Allowed($Request, $Action, $Resources) {
    foreach ($resource in $Resources) {
        if ($null -eq $Request.only -or $Request.only -contains "$Action $(Get-ResourceKey $resource)") { $resource }
    }
}

function Select-Unwanted($Manifest, $Request) {
    $wanted = @(foreach ($resource in $Request.target.resources) { Get-ResourceKey $resource })
    foreach ($entry in $Manifest.installed) {
        if ($entry.resource.kind -in 'feature', 'directory' -or $wanted -contains (Get-ResourceKey $entry.resource)) { continue }
        if (Select-Allowed $Request 'remove' @($entry.resource)) { $entry }
    }
}

# The named services and those that depend on them, dependants first.
function Get-StopOrder($Manifest, $Names) {
    $services = @(Select-Kind @(foreach ($entry in $Manifest.installed) { $entry.resource }) 'service')
    $order = New-Object Collections.ArrayList
    $visit = {
        param($Service)
        if ($order -contains $Service) { return }
        foreach ($other in $services) { if ($other.dependsOn -contains $Service.name) { & $visit $other } }
        $null = $order.Add($Service)
    }
    foreach ($service in $services) { if ($Names -contains $service.name) { & $visit $service } }
    $order
}

function Remove-Installed($Entry) {
    $resource = $Entry.resource
    switch ($resource.kind) {
        'service' { Remove-NodeService $resource }
        'directory' { Remove-Directory $Entry }
        'firewallRule' { Remove-FirewallRule $resource }
        'defenderExclusion' { if (-not $Entry.existed) { Remove-DefenderExclusion $resource } }
        'file' {
            Stop-FileUser $resource
            Remove-File "$($resource.name).casement-new"
            Remove-File $resource.name
        }
    }
}

function Stop-FileUser($File) {
    if ($File.restarts -and -not $File.text) { Stop-Program @($File.name) $ProcessGraceSeconds }
}

function Get-ApplyWork($Manifest, $Request) {
    Add-MarkedService $Manifest
    $allowed = @(Select-Allowed $Request 'set' $Request.target.resources)
    $files = @(Select-Kind $allowed 'file' | Where-Object { (Get-ContentHash $_.name $_.text) -ne $_.sha256 })
    $services = @(Select-Kind $allowed 'service' | Where-Object { -not (Test-ServiceDefinition $_ (Get-ServiceState $_)) })
    $unwanted = @(Select-Unwanted $Manifest $Request)
    $changing = $files + $services + @(foreach ($entry in $unwanted) { $entry.resource })
    if ($Request.bootstrap) { $changing += @(Select-Kind $allowed 'service') }
    $toStop = @(foreach ($resource in $changing) { if ($resource.kind -eq 'service') { $resource.name } else { $resource.restarts } })
    @{ allowed = $allowed; files = $files; services = $services; unwanted = $unwanted; toStop = $toStop }
}

function Get-EpochTime { ([DateTimeOffset](Get-Date)).ToUnixTimeMilliseconds() }

function Invoke-Apply($Manifest, $Request) {
    $work = Get-ApplyWork $Manifest $Request
    Add-Installed $Manifest $work.allowed
    foreach ($directory in Select-Kind $work.allowed 'directory') { Set-Directory $directory }
    foreach ($rule in Select-Kind $work.allowed 'firewallRule') { Set-FirewallRule $rule }
    foreach ($exclusion in Select-Kind $work.allowed 'defenderExclusion') { Set-DefenderExclusion $exclusion }
    foreach ($file in $work.files) { Copy-BlobBeside $file }

    # Every new file now lies verified beside the old one. Only from here on is anything taken down.
    $stopping = @(Get-StopOrder $Manifest $work.toStop)
    if ($stopping | Where-Object { $_.leftovers }) {
        $Manifest.containersEndedAt = Get-EpochTime
        Save-Manifest $Manifest
    }
    $bystanders = @(foreach ($service in $stopping) { Stop-NodeService $service })
    foreach ($file in $work.files) {
        Stop-FileUser $file
        Complete-FileCopy $file
    }
    if ($work.unwanted) {
        foreach ($entry in $work.unwanted) { Remove-Installed $entry }
        $Manifest.installed = @($Manifest.installed | Where-Object { $work.unwanted -notcontains $_ })
        Save-Manifest $Manifest
    }
    if ($Request.bootstrap) {
        foreach ($directory in Select-Kind $work.allowed 'directory') { Clear-StaleEntry $directory }
        Write-TextFile $Request.bootstrap.path $Request.bootstrap.content
    }
    foreach ($service in $work.services) { Set-ServiceDefinition $service }

    $services = @(Select-Kind $Request.target.resources 'service')
    foreach ($service in Select-Allowed $Request 'tune' $services) { Set-ServiceStartup $service }
    $started = @(foreach ($service in Select-Allowed $Request 'start' $services) {
            if (Test-ServiceRunning $service) { continue }
            $Manifest.starts = @($Manifest.starts | Where-Object { $_.name -ne $service.name }) + @(@{ name = $service.name; at = Get-EpochTime })
            Save-Manifest $Manifest
            Start-NodeService $service
            $service.name
        })
    foreach ($name in $bystanders) { $null = sc.exe start $name }
    @{ started = $started; starts = @($Manifest.starts); containersEndedAt = $Manifest.containersEndedAt }
}

function Invoke-Commit($Manifest, $Request) {
    $resources = $Request.target.resources
    foreach ($service in Select-Kind $resources 'service') {
        if ((Get-ServiceStatus $service.name) -eq 'Running') { continue }
        Stop-Call ServiceFailed "service $($service.name) has stopped. $(Get-LogTail $service)"
    }
    Remove-File $Request.discard
    Add-Installed $Manifest $resources
    if ($Manifest.committed.fingerprint -ne $Request.target.fingerprint -or $Manifest.containersEndedAt -or $Manifest.starts) {
        $Manifest.starts = @()
        $Manifest.containersEndedAt = 0
        $Manifest.committed = $Request.target
        Save-Manifest $Manifest
    }
    Clear-Store (@($Request.module) + @(foreach ($file in Select-Kind $resources 'file') { $file.sha256 }))
}

# Puts files in place by name, apart from any target. An exclusive folder keeps nothing else.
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
