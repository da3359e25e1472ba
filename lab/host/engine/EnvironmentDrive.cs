using System;
using System.Collections;
using System.Collections.ObjectModel;
using System.IO;
using System.Linq;
using System.Management.Automation;
using System.Management.Automation.Provider;

namespace Lab;

/// <summary>Gives each call its own case-insensitive $env:, in place of the one that all runspaces share.</summary>
[CmdletProvider("Environment", ProviderCapabilities.ShouldProcess)]
public sealed class EnvironmentDrive : ContainerCmdletProvider, IContentCmdletProvider
{
    protected override Collection<PSDriveInfo> InitializeDefaultDrives() =>
        [new PSDriveInfo("Env", ProviderInfo, "", "", null)];
    protected override bool IsValidPath(string path) => true;
    protected override bool ItemExists(string path) => path == "" || Call.Current.Variables.ContainsKey(path);
    protected override bool HasChildItems(string path) => path == "";
    protected override void SetItem(string path, object value) => Set(path, value);
    protected override void RemoveItem(string path, bool recurse) => Set(path, null);
    protected override void GetItem(string path) => GetChildItems(path, false);

    protected override void GetChildItems(string path, bool recurse)
    {
        foreach (var name in path == "" ? Call.Current.Variables.Keys.Order().ToList() : [path])
        {
            var entry = PSObject.AsPSObject(new DictionaryEntry(name, Call.Current.Variables[name]));
            WriteItemObject(entry, name, false);
        }
    }

    protected override void GetChildNames(string path, ReturnContainers containers)
    {
        foreach (var name in Call.Current.Variables.Keys.ToList()) WriteItemObject(name, name, false);
    }

    internal static void Set(string name, object value)
    {
        var text = LanguagePrimitives.ConvertTo<string>(value);
        if (string.IsNullOrEmpty(text)) Call.Current.Variables.Remove(name);
        else Call.Current.Variables[name] = text;
    }

    public IContentReader GetContentReader(string path) => new Content(path);
    public IContentWriter GetContentWriter(string path) => new Content(path);
    public void ClearContent(string path) { }
    public object GetContentReaderDynamicParameters(string path) => null;
    public object GetContentWriterDynamicParameters(string path) => null;
    public object ClearContentDynamicParameters(string path) => null;

    sealed class Content(string name) : IContentReader, IContentWriter
    {
        bool wasRead;

        public IList Read(long count)
        {
            if (wasRead || !Call.Current.Variables.TryGetValue(name, out var value)) return null;
            wasRead = true;
            return new[] { value };
        }

        public IList Write(IList content)
        {
            Set(name, content.Count == 1 ? content[0] : content);
            return content;
        }

        public void Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();
        public void Close() { }
        public void Dispose() { }
    }
}
