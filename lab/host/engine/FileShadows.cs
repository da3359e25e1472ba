using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using System.Text.Json;
using System.Text.Json.Nodes;
using RealFile = System.IO.File;

// Scripts get these in place of System.IO's, so that locks and ACLs hold. They have .NET Framework's overloads only.
namespace Lab.Shadows;

public static class File
{
    static readonly Encoding utf8 = new UTF8Encoding(false);

    static string Readable(string path) => Call.Current.Ask("pathToRead", path).GetString();
    static string Writable(string path, bool appends = false) =>
        Call.Current.Ask("pathToWrite", path, appends).GetString();
    internal static string Located(string path) => Call.Current.Ask("locate", path).GetString();
    static string Joined(IEnumerable<string> lines) => string.Concat(lines.Select(line => line + "\r\n"));

    public static bool Exists(string path) => Call.Current.Ask("kindOf", path).GetString() == "file";
    public static byte[] ReadAllBytes(string path) => RealFile.ReadAllBytes(Readable(path));
    public static string ReadAllText(string path, Encoding encoding = null) =>
        RealFile.ReadAllText(Readable(path), encoding ?? utf8);
    public static string[] ReadAllLines(string path, Encoding encoding = null) =>
        RealFile.ReadAllLines(Readable(path), encoding ?? utf8);
    public static void WriteAllBytes(string path, byte[] bytes) => RealFile.WriteAllBytes(Writable(path), bytes);
    public static void WriteAllText(string path, string text, Encoding encoding = null) =>
        RealFile.WriteAllText(Writable(path), text, encoding ?? utf8);
    public static void WriteAllLines(string path, string[] lines, Encoding encoding = null) =>
        WriteAllText(path, Joined(lines), encoding);
    public static void AppendAllText(string path, string text, Encoding encoding = null) =>
        RealFile.AppendAllText(Writable(path, true), text, encoding ?? utf8);
    public static void Copy(string source, string destination, bool overwrite = false) =>
        Call.Current.Ask("copyFile", source, destination, overwrite);
    public static void Move(string source, string destination) => Call.Current.Ask("move", source, destination);
    public static void Delete(string path) => Call.Current.Ask("deleteFile", path);
    public static void Replace(string source, string destination, string backup, bool ignoreMetadataErrors = false) =>
        Call.Current.Ask("replaceFile", source, destination, backup);

    public static FileAttributes GetAttributes(string path) => RealFile.GetAttributes(Located(path));
    public static DateTime GetLastWriteTime(string path) => RealFile.GetLastWriteTime(Located(path));
    public static DateTime GetLastWriteTimeUtc(string path) => RealFile.GetLastWriteTimeUtc(Located(path));
    public static void SetLastWriteTimeUtc(string path, DateTime time) =>
        RealFile.SetLastWriteTimeUtc(Located(path), time);

    public static FileStream Create(string path) => Open(path, FileMode.Create);
    public static FileStream OpenRead(string path) => Open(path, FileMode.Open, FileAccess.Read, FileShare.Read);
    public static FileStream OpenWrite(string path) => Open(path, FileMode.OpenOrCreate, FileAccess.Write);
    public static FileStream Open(string path, FileMode mode) => Open(path, mode, FileStream.UsualAccess(mode));
    public static FileStream Open(string path, FileMode mode, FileAccess access, FileShare share = FileShare.None) =>
        new(path, mode, access, share);
}

public static class Directory
{
    public static bool Exists(string path) => Call.Current.Ask("kindOf", path).GetString() == "folder";
    public static DirectoryInfo CreateDirectory(string path) => new(Call.Current.Ask("makeFolders", path).GetString());
    public static void Delete(string path, bool recursive = false) => Call.Current.Ask("deleteFolder", path, recursive);
    public static void Move(string source, string destination) => File.Move(source, destination);

    public static string[] GetFiles(string path, string pattern = "*", SearchOption option = default) =>
        System.IO.Directory.GetFiles(File.Located(path), pattern, Search(option));
    public static string[] GetDirectories(string path, string pattern = "*", SearchOption option = default) =>
        System.IO.Directory.GetDirectories(File.Located(path), pattern, Search(option));
    public static string[] GetFileSystemEntries(string path, string pattern = "*", SearchOption option = default) =>
        System.IO.Directory.GetFileSystemEntries(File.Located(path), pattern, Search(option));
    public static IEnumerable<string> EnumerateFiles(
        string path, string pattern = "*", SearchOption option = default) =>
        GetFiles(path, pattern, option).Select(file => file);
    public static IEnumerable<string> EnumerateDirectories(
        string path, string pattern = "*", SearchOption option = default) =>
        GetDirectories(path, pattern, option).Select(folder => folder);
    public static IEnumerable<string> EnumerateFileSystemEntries(
        string path, string pattern = "*", SearchOption option = default) =>
        GetFileSystemEntries(path, pattern, option).Select(entry => entry);

    static EnumerationOptions Search(SearchOption option) => new()
    {
        MatchCasing = MatchCasing.CaseInsensitive,
        AttributesToSkip = 0,
        RecurseSubdirectories = option == SearchOption.AllDirectories,
    };
}

public sealed class FileStream : System.IO.FileStream
{
    readonly Call owner = Call.Current;
    readonly int handle;

    public FileStream(string path, FileMode mode) : this(path, mode, UsualAccess(mode)) { }

    public FileStream(
        string path, FileMode mode, FileAccess access,
        FileShare share = FileShare.Read, int bufferSize = 4096, FileOptions options = default)
        : this(Call.Current.Ask("open", path, mode, access, share), mode, access, bufferSize, options) { }

    // The host has checked the sharing mode, and has made the file if the mode allows that.
    FileStream(JsonElement opened, FileMode mode, FileAccess access, int bufferSize, FileOptions options)
        : base(opened.Text("path"), OnceMade(mode), access, FileShare.ReadWrite, bufferSize, options)
    {
        handle = opened.GetProperty("handle").GetInt32();
        owner.Own(this);
    }

    static FileMode OnceMade(FileMode mode) => mode == FileMode.CreateNew ? FileMode.Open : mode;

    internal static FileAccess UsualAccess(FileMode mode) =>
        mode == FileMode.Append ? FileAccess.Write : FileAccess.ReadWrite;

    public override void Write(byte[] buffer, int offset, int count)
    {
        if (count > 0) owner.Ask("demandSpace", Name);
        base.Write(buffer, offset, count);
    }

    protected override void Dispose(bool disposing)
    {
        base.Dispose(disposing);
        if (disposing) Server.Send(new JsonObject { ["op"] = "close", ["call"] = owner.Id, ["handle"] = handle });
    }
}

/// <summary>Takes both Windows paths and the real ones that Convert-Path gives.</summary>
public static class Path
{
    static readonly char[] separators = ['\\', '/'];

    public static readonly char DirectorySeparatorChar = '\\', AltDirectorySeparatorChar = '/', PathSeparator = ';';

    public static string Combine(params string[] parts) => parts.Aggregate((left, right) =>
        left == "" || IsPathRooted(right) ? right
        : right == "" || separators.Contains(left[^1]) ? left + right
        : left + (left[0] == '/' ? '/' : '\\') + right);

    public static bool IsPathRooted(string path) =>
        path.Length > 0 && separators.Contains(path[0]) || path.Length > 1 && path[1] == ':';
    public static string GetFileName(string path) => path[(path.LastIndexOfAny(separators) + 1)..];
    public static string GetExtension(string path) => System.IO.Path.GetExtension(GetFileName(path));
    public static string GetFileNameWithoutExtension(string path) =>
        System.IO.Path.GetFileNameWithoutExtension(GetFileName(path));
    public static string ChangeExtension(string path, string extension) =>
        System.IO.Path.ChangeExtension(path, extension);
    public static string GetRandomFileName() => System.IO.Path.GetRandomFileName();
    public static string GetTempPath() => Call.Current.Variables["TEMP"] + '\\';
    public static string GetFullPath(string path) =>
        path.StartsWith('/') ? File.Located(path) : Call.Current.Ask("fullPath", path).GetString();
    public static string GetPathRoot(string path) => IsPathRooted(path) ? @"C:\" : "";

    public static string GetDirectoryName(string path)
    {
        var end = path.LastIndexOfAny(separators);
        if (end == 2 && path[1] == ':') return path.Length == 3 ? null : path[..2] + '\\';
        var parent = path[..Math.Max(end, 0)];
        return path.StartsWith('/') ? parent : parent.Replace('/', '\\');
    }
}
