using System;
using System.Collections;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Management.Automation;
using System.Text.Json;
using System.Text.RegularExpressions;

namespace Lab;

/// <summary>As in 5.1: ISO dates stay strings, and an array goes down the pipeline as one object.</summary>
[Cmdlet("ConvertFrom", "Json")]
public sealed class ConvertFromJsonCommand : PSCmdlet
{
    static readonly Regex microsoftDate = new(@"^""\\/Date\((-?\d+)\)\\/""$");
    readonly List<string> lines = new();

    [Parameter(Position = 0, Mandatory = true, ValueFromPipeline = true), AllowEmptyString]
    public string InputObject { get; set; }

    protected override void ProcessRecord() => lines.Add(InputObject);

    protected override void EndProcessing()
    {
        var text = string.Join('\n', lines);
        if (string.IsNullOrWhiteSpace(text)) return;
        try
        {
            using var document = JsonDocument.Parse(text, new JsonDocumentOptions { MaxDepth = 102 });
            WriteObject(Read(document.RootElement), false);
        }
        catch (JsonException invalid)
        {
            throw new ArgumentException(
                (Call.Current.German ? "Ungültiger JSON-Primitiv: " : "Invalid JSON primitive: ") + invalid.Message);
        }
    }

    static object Read(JsonElement value) => value.ValueKind switch
    {
        JsonValueKind.Object => ReadObject(value),
        JsonValueKind.Array => value.EnumerateArray().Select(Read).ToArray(),
        JsonValueKind.Number when !value.TryGetInt64(out _) =>
            value.TryGetDecimal(out var exact) ? exact : (object)value.GetDouble(),
        JsonValueKind.String when microsoftDate.Match(value.GetRawText()) is { Success: true } date =>
            DateTime.UnixEpoch.AddMilliseconds(long.Parse(date.Groups[1].Value)),
        _ => Values.Decode(value),
    };

    static PSObject ReadObject(JsonElement value)
    {
        var result = new PSObject();
        foreach (var field in value.EnumerateObject())
        {
            if (result.Properties[field.Name] is { } earlier && earlier.Name != field.Name)
                throw new InvalidOperationException(
                    $"The JSON string contains the duplicated keys '{earlier.Name}' and '{field.Name}'.");
            result.Properties.Add(new PSNoteProperty(field.Name, Read(field.Value)));
        }
        return result;
    }
}

/// <summary>As in 5.1: cut off silently at depth 2, with Microsoft's dates, and with the notes on a string.</summary>
[Cmdlet("ConvertTo", "Json")]
public sealed class ConvertToJsonCommand : PSCmdlet
{
    static readonly Regex needsEscape = new(@"[\x00-\x1f""\\<>&'\u0085\u2028\u2029]");
    readonly List<object> items = new();

    [Parameter(Position = 0, Mandatory = true, ValueFromPipeline = true), AllowNull]
    public object InputObject { get; set; }
    [Parameter, ValidateRange(1, 100)] public int Depth { get; set; } = 2;
    [Parameter] public SwitchParameter Compress { get; set; }

    protected override void ProcessRecord() => items.Add(InputObject);

    protected override void EndProcessing()
    {
        if (items.Count > 1) WriteObject(Write(items, 0));
        else if (items.FirstOrDefault() != null) WriteObject(Write(items[0], 0));
    }

    string Write(object value, int level)
    {
        var wrapped = value as PSObject;
        if (wrapped?.BaseObject is string text && level <= Depth && Values.NotesOn(wrapped).Any())
            return WriteFields(Values.NotesOn(wrapped).Prepend(("value", text)), level);
        return (wrapped?.BaseObject ?? value) switch
        {
            _ when LanguagePrimitives.Equals(null, value) => "null",
            bool flag => flag ? "true" : "false",
            string or char or Guid or Uri => Quote(value.ToString()),
            DateTime date => $"\"\\/Date({new DateTimeOffset(date).ToUnixTimeMilliseconds()})\\/\"",
            Enum member => member.ToString("D"),
            IConvertible number => number.ToString(CultureInfo.InvariantCulture),
            _ when level > Depth => Quote(LanguagePrimitives.ConvertTo<string>(value)),
            IDictionary table =>
                WriteFields(table.Keys.Cast<object>().Select(key => (KeyText(key), table[key])), level),
            IEnumerable list => Enclose('[', list.Cast<object>().Select(item => Write(item, level + 1)), ']', level),
            _ => WriteFields(PSObject.AsPSObject(value).Properties.Select(one => (one.Name, ValueOf(one))), level),
        };
    }

    static string KeyText(object key) => PSObject.AsPSObject(key).BaseObject as string
        ?? throw new InvalidOperationException("The dictionary cannot be serialized. Keys must be strings.");

    static object ValueOf(PSPropertyInfo property)
    {
        try { return property.Value; }
        catch (GetValueException) { return null; }
    }

    string WriteFields(IEnumerable<(string Name, object Value)> fields, int level)
    {
        var colon = Compress ? ":" : ":  ";
        return Enclose('{', fields.Select(one => Quote(one.Name) + colon + Write(one.Value, level + 1)), '}', level);
    }

    string Enclose(char open, IEnumerable<string> parts, char close, int level)
    {
        string Break(int indent) => Compress ? "" : "\r\n" + new string(' ', 4 * indent);
        return open + string.Join(',', parts.Select(part => Break(level + 1) + part)) + Break(level) + close;
    }

    static string Quote(string text) => '"' + needsEscape.Replace(text, found => found.Value switch
    {
        "\"" or "\\" => "\\" + found.Value,
        "\n" => "\\n",
        "\r" => "\\r",
        "\t" => "\\t",
        _ => $"\\u{(int)found.Value[0]:x4}",
    }) + '"';
}
