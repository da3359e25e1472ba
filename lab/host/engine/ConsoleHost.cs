using System;
using System.Collections.Generic;
using System.Collections.ObjectModel;
using System.Globalization;
using System.Management.Automation;
using System.Management.Automation.Host;
using System.Management.Automation.Internal;
using System.Security;

namespace Lab;

/// <summary>PowerShell's host as it is under sshd: redirected streams, and nobody to answer a prompt.</summary>
sealed class ConsoleHost(Call call) : PSHost
{
    public override string Name => "ConsoleHost";
    public override Version Version => WindowsPowerShell.Version;
    public override Guid InstanceId { get; } = Guid.NewGuid();
    public override PSHostUserInterface UI { get; } = new Streams(call);
    public override CultureInfo CurrentCulture => WindowsPowerShell.Culture(call.German);
    public override CultureInfo CurrentUICulture => CultureInfo.InvariantCulture;
    public override void SetShouldExit(int exitCode) => call.ExitCode = exitCode;
    public override void EnterNestedPrompt() => throw NoPrompt(call);
    public override void ExitNestedPrompt() => throw NoPrompt(call);
    public override void NotifyBeginApplication() { }
    public override void NotifyEndApplication() { }

    static Exception NoPrompt(Call call) => new PSInvalidOperationException(call.German
        ? "Windows PowerShell wird im NonInteractive-Modus ausgeführt. Eingaben sind nicht verfügbar."
        : "Windows PowerShell is in NonInteractive mode. Read and Prompt functionality is not available.");

    sealed class Streams(Call call) : PSHostUserInterface
    {
        public override PSHostRawUserInterface RawUI => null;
        public override void Write(string value) =>
            call.Write("stdout", new StringDecorated(value).ToString(OutputRendering.PlainText));
        public override void Write(ConsoleColor foreground, ConsoleColor background, string value) => Write(value);
        public override void WriteLine(string value) => Write(value + "\r\n");
        public override void WriteErrorLine(string value) => call.Write("error", value + "\r\n");
        public override void WriteDebugLine(string message) => WriteLine("DEBUG: " + message);
        public override void WriteVerboseLine(string message) =>
            WriteLine((call.German ? "AUSFÜHRLICH: " : "VERBOSE: ") + message);
        public override void WriteWarningLine(string message) =>
            WriteLine((call.German ? "WARNUNG: " : "WARNING: ") + message);
        public override void WriteProgress(long source, ProgressRecord record) =>
            call.Write("progress", record.Activity);

        public override string ReadLine() => throw NoPrompt(call);
        public override SecureString ReadLineAsSecureString() => throw NoPrompt(call);
        public override Dictionary<string, PSObject> Prompt(
            string caption, string message, Collection<FieldDescription> fields) =>
            throw NoPrompt(call);
        public override int PromptForChoice(
            string caption, string message, Collection<ChoiceDescription> choices, int preset) =>
            throw NoPrompt(call);
        public override PSCredential PromptForCredential(string caption, string message, string user, string target) =>
            throw NoPrompt(call);
        public override PSCredential PromptForCredential(
            string caption, string message, string user, string target,
            PSCredentialTypes types, PSCredentialUIOptions options) =>
            throw NoPrompt(call);
    }
}
