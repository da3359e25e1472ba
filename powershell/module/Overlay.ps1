# Manages the hybrid overlay's network. It is lost at each boot, and the CNI and kube-proxy configs depend on it.

$VipEndpoint = 'VIPEndpoint'

function Find-OverlayNetwork($Overlay) {
    if (-not (Get-Command Get-HnsNetwork -ErrorAction SilentlyContinue)) { return }
    Get-HnsNetwork | Where-Object { $_.Name -eq $Overlay.name -and $_.ManagementIP } | Select-Object -First 1
}

function Find-VipEndpoint($Network) {
    Get-HnsEndpoint | Where-Object { $_.Name -eq $VipEndpoint -and $_.VirtualNetwork -eq $Network.ID } | Select-Object -First 1
}

# The endpoint provides an address only while it is attached to the host.
function Get-SourceVip($Network) {
    $address = "$((Find-VipEndpoint $Network).IPAddress)"
    if ($address -and (Get-NetIPAddress -AddressFamily IPv4 | Where-Object { $_.IPAddress -eq $address })) { $address }
}

# HNS may refuse an endpoint for a while after it has made the network.
function New-SourceVip($Overlay, $Network) {
    $text = [IO.File]::ReadAllText((Convert-Path -LiteralPath $Overlay.hnsModule))
    New-Module -Name hns -ScriptBlock ([scriptblock]::Create($text)) -WarningAction SilentlyContinue | Import-Module -DisableNameChecking
    $last = @{}
    $made = Wait-Until {
        try {
            $endpoint = Find-VipEndpoint $Network
            if (-not $endpoint) { $endpoint = New-HnsEndpoint -NetworkId $Network.ID -Name $VipEndpoint }
            if (-not (Get-SourceVip $Network)) { $null = Attach-HnsHostEndpoint -EndpointID $endpoint.ID -CompartmentID 1 }
        }
        catch { $last.fault = "$_" }
        Get-SourceVip $Network
    } 60
    if (-not $made) { Stop-Call ServiceFailed "HNS did not create an endpoint for kube-proxy. $($last.fault)" }
}

function Get-OverlayValue($Network) {
    @{ subnet = "$(@($Network.Subnets)[0].AddressPrefix)"; address = "$($Network.ManagementIP)"; vip = "$(Get-SourceVip $Network)" }
}

function Expand-OverlayTemplate($File, $Values) {
    $text = $File.template
    foreach ($name in $Values.Keys) { $text = $text.Replace("{{$name}}", $Values[$name]) }
    $text
}

# An adopted file is accepted as long as it has the network's current values.
function Test-OverlayFile($Overlay, $File, $Values) {
    if ((Get-ContentHash $File.path $true) -eq (Get-TextHash (Expand-OverlayTemplate $File $Values))) { return $true }
    if (-not $Overlay.asFound -or -not (Test-Path -LiteralPath $File.path)) { return $false }
    $words = [IO.File]::ReadAllText((Convert-Path -LiteralPath $File.path)) -split '[^0-9./]+'
    -not @($Values.Keys | Where-Object { $File.template.Contains("{{$_}}") -and $words -notcontains $Values[$_] })
}

function Get-OverlayState($Overlay) {
    $network = Find-OverlayNetwork $Overlay
    if (-not $network) { return @{ exists = $false } }
    $values = Get-OverlayValue $network
    $isRight = $values.vip -and (Test-OverlayFile $Overlay $Overlay.cni $values) -and (Test-OverlayFile $Overlay $Overlay.proxy $values)
    @{ exists = $true; isRight = [bool]$isRight }
}

function Wait-OverlayNetwork($Overlay, $Resources) {
    $null = Wait-Until { (Find-OverlayNetwork $Overlay) -or (Get-ServiceStatus $Overlay.madeBy) -ne 'Running' } $ServiceTimeoutSeconds
    $network = Find-OverlayNetwork $Overlay
    if ($network) { return $network }
    # The overlay service creates the network only at start, so it is stopped here for the next attempt to restart.
    foreach ($name in $Overlay.usedBy, $Overlay.madeBy) { Stop-AnyService $name }
    $maker = Select-Kind $Resources 'service' | Where-Object { $_.name -eq $Overlay.madeBy }
    Stop-Call ServiceFailed "service $($Overlay.madeBy) has not created the pod network. $(Get-LogTail $maker)"
}

# Writes the network's config files. If the service that uses the network needs a restart, it is left stopped.
function Set-OverlayNetwork($Overlay, $Resources) {
    $network = Wait-OverlayNetwork $Overlay $Resources
    if (-not (Get-SourceVip $network)) {
        Stop-AnyService $Overlay.usedBy
        New-SourceVip $Overlay $network
    }
    $values = Get-OverlayValue $network
    # containerd reloads its CNI configuration at every write, so a correct file is not rewritten.
    foreach ($file in $Overlay.cni, $Overlay.proxy) {
        if (Test-OverlayFile $Overlay $file $values) { continue }
        if ($file.path -eq $Overlay.proxy.path) { Stop-AnyService $Overlay.usedBy }
        Write-TextFile $file.path (Expand-OverlayTemplate $file $values)
    }
}

function Select-Overlay($Resources, $Service) {
    Select-Kind $Resources 'overlayNetwork' | Where-Object { $_.usedBy -eq $Service.name }
}
