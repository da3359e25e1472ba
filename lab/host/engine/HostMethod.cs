using System;
using System.Collections.ObjectModel;
using System.Management.Automation;

namespace Lab;

/// <summary>A method that the Node process answers, and that fails as a .NET method does.</summary>
sealed class HostMethod : PSMethodInfo
{
    readonly PSObject self;
    readonly string type;

    public HostMethod(PSObject self, string type, string name)
    {
        this.self = self;
        this.type = type;
        SetMemberName(name);
    }

    public override PSMemberTypes MemberType => PSMemberTypes.CodeMethod;
    public override string TypeNameOfValue => typeof(object).FullName;
    public override Collection<string> OverloadDefinitions => [$"System.Object {Name}()"];
    public override PSMemberInfo Copy() => new HostMethod(self, type, Name);

    public override object Invoke(params object[] arguments)
    {
        try
        {
            return Values.CallMember(self, type, Name, arguments);
        }
        catch (Exception failure) when (failure is not PipelineStoppedException)
        {
            var call = $"\"{Name}\" with \"{arguments.Length}\" argument(s)";
            throw new MethodInvocationException($"Exception calling {call}: \"{failure.Message}\"", failure);
        }
    }
}
