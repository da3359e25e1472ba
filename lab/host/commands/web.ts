import type { Cmdlet, Invocation } from '../cmdlet.js';
import { PowerShellError, type Translated } from '../errors.js';
import { Fields } from '../fields.js';
import type { WebReply } from '../network/metadata.js';
import { bytes, fromJson, object } from '../values.js';

function webError(text: Translated): PowerShellError {
  const exception = 'System.Net.WebException';
  return new PowerShellError({
    id: 'WebCmdletWebResponseException',
    category: 'InvalidOperation',
    exception,
    terminating: true,
    text,
  });
}

function send(call: Invocation): WebReply {
  const uri = (call.text('Uri') ?? '').replace(/^(?!\w+:\/\/)/, 'http://');
  const method = (call.text('Method') ?? 'Default').toUpperCase().replace('DEFAULT', 'GET');
  const isDirect = URL.canParse(uri) && !call.has('Proxy');
  const reply =
    isDirect && call.system.metadata.answer({ method, url: new URL(uri), headers: new Fields(call.raw('Headers')) });
  if (!reply)
    throw webError([
      'Unable to connect to the remote server',
      'Die Verbindung mit dem Remoteserver kann nicht hergestellt werden.',
    ]);
  if (reply.status === 200) return reply;
  throw webError([
    `The remote server returned an error: (${reply.status}).`,
    `Der Remoteserver hat einen Fehler zurückgegeben: (${reply.status}).`,
  ]);
}

function outputResponse(call: Invocation, { status, body, contentType }: WebReply): void {
  if (!call.flag('UseBasicParsing')) {
    throw new PowerShellError({
      id: 'WebCmdletIEDomNotSupportedException',
      category: 'NotImplemented',
      exception: 'System.NotSupportedException',
      terminating: true,
      text: [
        'The response content cannot be parsed because the Internet Explorer engine is not available.',
        'Der Antwortinhalt kann nicht analysiert werden, da das Internet Explorer-Modul nicht verfügbar ist.',
      ],
    });
  }
  // What 5.1 does not know as text, such as GCP's application/text, comes as bytes.
  const Content = /^text\/|json/.test(contentType) ? body : bytes(Buffer.from(body));
  const properties = {
    StatusCode: status,
    StatusDescription: 'OK',
    Content,
    RawContentLength: Buffer.byteLength(body),
  };
  call.output(object('Microsoft.PowerShell.Commands.BasicHtmlWebResponseObject', properties));
}

function webCmdlet(name: string, output: (call: Invocation, reply: WebReply) => void): Cmdlet {
  return {
    name,
    parameters: {
      Uri: 'string 0 required',
      Method: 'Default|Get|Head|Post|Put|Delete|Trace|Options|Merge|Patch',
      Headers: 'System.Collections.IDictionary',
      Body: 'object',
      ContentType: 'string',
      DisableKeepAlive: 'switch',
      MaximumRedirection: 'int',
      OutFile: 'string',
      Proxy: 'string',
      TimeoutSec: 'int',
      UseBasicParsing: 'switch',
      UserAgent: 'string',
    },
    run(call) {
      const reply = send(call);
      const file = call.text('OutFile');
      if (file) call.files.write(call.drive.fullPath(file, call.location), reply.body);
      else output(call, reply);
    },
  };
}

export const WEB_CMDLETS: Cmdlet[] = [
  webCmdlet('Invoke-WebRequest', outputResponse),
  webCmdlet('Invoke-RestMethod', (call, { body }) =>
    call.output(body.startsWith('{') ? fromJson(JSON.parse(body)) : body),
  ),
];
