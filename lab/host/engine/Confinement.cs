using System.Runtime.InteropServices;

namespace Lab;

/// <summary>Uses Landlock, where the kernel has it, to hold a call's thread to its own drive.</summary>
static class Confinement
{
    const long CreateRuleset = 444, AddRule = 445, RestrictSelf = 446;
    const int NoNewPrivileges = 38, OpenPathOnly = 0x200000, PathBeneath = 1;
    // Executing, writing, and every kind of making and removing. Reading stays open, for .NET's own files.
    const ulong Execute = 1, Change = 0x1ff2;

    [StructLayout(LayoutKind.Sequential, Pack = 1)]
    struct Rule { public ulong Allowed; public int Folder; }

    [DllImport("libc")] static extern long syscall(long number, ref ulong handled, long size, long flags);
    [DllImport("libc")] static extern long syscall(long number, long ruleset, long type, ref Rule rule, long flags);
    [DllImport("libc")] static extern long syscall(long number, long ruleset, long flags);
    [DllImport("libc")] static extern int prctl(int option, long a, long b, long c, long d);
    [DllImport("libc")] static extern int open(string path, int flags);
    [DllImport("libc")] static extern int close(int descriptor);

    public static int OpenFolder(string folder) => open(folder, OpenPathOnly);

    public static void AllowWritesOnlyUnder(string folder)
    {
        var handled = Execute | Change;
        var ruleset = syscall(CreateRuleset, ref handled, sizeof(ulong), 0);
        if (ruleset < 0) return;
        var rule = new Rule { Allowed = Change, Folder = OpenFolder(folder) };
        syscall(AddRule, ruleset, PathBeneath, ref rule, 0);
        prctl(NoNewPrivileges, 1, 0, 0, 0);
        syscall(RestrictSelf, ruleset, 0);
        close(rule.Folder);
        close((int)ruleset);
    }
}
