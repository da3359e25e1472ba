# The settings that some platforms need: the computer name, and a route to instance metadata.

function Get-ComputerNameState($Name) {
    @{ exists = "$((Get-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Services\Tcpip\Parameters).Hostname)" -eq $Name.name }
}

# Renames the computer, and returns true if Windows must restart.
function Set-ComputerName($Name) {
    if ((Get-ComputerNameState $Name).exists) { return $false }
    $next = "$((Get-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Services\Tcpip\Parameters).'NV Hostname')"
    if ($next -ne $Name.name) { Rename-Computer -NewName $Name.name -Force -WarningAction SilentlyContinue }
    $true
}

function Get-DefaultRoute {
    Get-NetRoute -DestinationPrefix '0.0.0.0/0' -ErrorAction SilentlyContinue | Sort-Object RouteMetric | Select-Object -First 1
}

# HNS moves the host's address to another adapter, which breaks a route on the old one.
function Get-MetadataRouteState($Route) {
    $adapter = (Get-DefaultRoute).ifIndex
    @{ exists = [bool](Get-NetRoute -DestinationPrefix $Route.name -ErrorAction SilentlyContinue | Where-Object { $_.ifIndex -eq $adapter }) }
}

function Set-MetadataRoute($Route) {
    if (-not (Wait-Until { Get-DefaultRoute } 60) -or (Get-MetadataRouteState $Route).exists) { return }
    $default = Get-DefaultRoute
    $null = New-NetRoute -DestinationPrefix $Route.name -InterfaceIndex $default.ifIndex -NextHop $default.NextHop -PolicyStore ActiveStore
}
