# Collects a host's facts and changes nothing. It is sent on the command line, so it must stay short.

function Get-MachineId {
    $guid = (Get-ItemProperty HKLM:\SOFTWARE\Microsoft\Cryptography).MachineGuid
    "$((Get-CimInstance Win32_ComputerSystemProduct).UUID)/$guid".ToLowerInvariant()
}

function Get-HostFact {
    # Only an elevated administrator has the high integrity level. SIDs are matched because group names are localised.
    if ("$(whoami.exe /groups /fo csv /nh)" -notmatch 'S-1-16-(12288|16384)') { Stop-Call NotAdministrator '' }
    $os = Get-CimInstance Win32_OperatingSystem
    $tcp = Get-ItemProperty HKLM:\SYSTEM\CurrentControlSet\Services\Tcpip\Parameters
    $ips = Get-NetIPAddress -AddressFamily IPv4 | Where-Object { "$($_.PrefixOrigin)" -ne 'WellKnown' }
    $names = 'kubelet', 'containerd', 'kube-proxy', 'hybrid-overlay-node', 'csi-proxy', 'csiproxy', 'windows_exporter'
    $filter = "Name='$($names -join "' OR Name='")' OR (Name='cloud-node-manager' AND Description LIKE 'OpenShift managed%')"
    $paths = @{}
    foreach ($p in Get-CimInstance Win32_Process) { $paths["$($p.ProcessId)"] = "$($p.ExecutablePath)" }
    # .NET throws if any pipe has a character in its name that a file could not have.
    $pipes = try { (Get-ChildItem \\.\pipe\).Name } catch { '' }
    @{
        machineId = Get-MachineId
        hostname = "$($tcp.Hostname)"
        dnsSuffix = "$($tcp.Domain)"
        build = [int]$os.BuildNumber
        isServer = $os.ProductType -ne 1
        isAmd64 = @(Get-CimInstance Win32_Processor -Property Architecture)[0].Architecture -eq 9
        bootTime = $os.LastBootUpTime.ToUniversalTime().ToString('o')
        now = (Get-Date).ToUniversalTime().ToString('o')
        freeBytes = (Get-CimInstance Win32_LogicalDisk -Filter "DeviceID='C:'").FreeSpace
        addresses = @(foreach ($ip in $ips) { $ip.IPAddress })
        # Whole command lines are not reported, because those of other software may hold a password.
        services = @(foreach ($s in Get-CimInstance Win32_Service -Filter $filter) { @{ name = $s.Name; description = "$($s.Description)"; programs = @(@($s.PathName -split '[" ]') -like 'C:\k\*.exe') } })
        listeners = @(foreach ($c in Get-NetTCPConnection -State Listen -ErrorAction Ignore) { @{ port = $c.LocalPort; program = "$($paths["$($c.OwningProcess)"])" } })
        pipes = @(@($pipes) -match '^(containerd-containerd$|csi-proxy-)')
        ownPrograms = @(@($paths.Values) -like 'C:\k\*')
    }
}
