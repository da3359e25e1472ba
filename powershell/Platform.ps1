# Collects platform facts without any cloud's PowerShell module. It changes nothing, and is sent on the command line.

function Get-Metadata($Path, $Headers, $Method = 'Get') {
    try { "$(Invoke-RestMethod -UseBasicParsing -TimeoutSec 10 -Method $Method -Headers $Headers -Uri "http://169.254.169.254/$Path")" }
    catch { '' }
}

function Get-PlatformFact($Platform) {
    $name = $launch = ''
    $public = @()
    if ($Platform -eq 'aws') {
        $headers = @{ 'X-aws-ec2-metadata-token' = Get-Metadata 'latest/api/token' @{ 'X-aws-ec2-metadata-token-ttl-seconds' = '60' } Put }
        $name = Get-Metadata 'latest/meta-data/local-hostname' $headers
        $public = 'hostname', 'ipv4' | ForEach-Object { Get-Metadata "latest/meta-data/public-$_" $headers }
        try { $launch = "$(& 'C:\Program Files\Amazon\EC2Launch\EC2Launch.exe' version)" } catch { $launch = '' }
    }
    if ($Platform -eq 'gcp') {
        $headers = @{ 'Metadata-Flavor' = 'Google' }
        $name = Get-Metadata 'computeMetadata/v1/instance/hostname' $headers
        $public = Get-Metadata 'computeMetadata/v1/instance/network-interfaces/0/access-configs/0/external-ip' $headers
    }
    if ($Platform -eq 'azure') {
        $public = Get-Metadata 'metadata/instance/network/interface/0/ipv4/ipAddress/0/publicIpAddress?api-version=2021-02-01&format=text' @{ Metadata = 'true' }
    }
    $route = Get-NetRoute -DestinationPrefix '0.0.0.0/0' -ErrorAction Ignore | Sort-Object RouteMetric | Select-Object -First 1
    $hns = Get-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Services\hns\State -ErrorAction Ignore
    @{
        cloudHostname = $name
        publicAddresses = @($public | Where-Object { $_ })
        ec2Launch = $launch
        revision = [int](Get-ItemProperty 'HKLM:\SOFTWARE\Microsoft\Windows NT\CurrentVersion').UBR
        hasStaticAddress = $route -and "$((Get-NetIPInterface -InterfaceIndex $route.ifIndex -AddressFamily IPv4).Dhcp)" -ne 'Enabled'
        keepsStaticAddress = $hns.DeviceLessNicDisabled -eq 1
    }
}
