import { createHash } from 'node:crypto';
import type { Cmdlet, Invocation } from '../cmdlet.js';
import { invalidArgument } from '../errors.js';
import { crlf } from '../text.js';
import { bytes, cast, object } from '../values.js';
import { eachItem, expand, PATHS, parseTargets } from './targets.js';

const TEXT_ENCODINGS = 'Unknown|String|Unicode|BigEndianUnicode|UTF8|Ascii|Default|Oem';
const UTF8_MARK = Buffer.of(0xef, 0xbb, 0xbf);

/** Latin-1 stands for the ANSI and OEM code pages. Every Unicode encoding writes its byte-order mark. */
function encode(text: string, encoding: string, isAtStart: boolean): Buffer {
  const marked = isAtStart ? `\ufeff${text}` : text;
  if (encoding === 'utf8') return Buffer.from(marked);
  if (encoding === 'bigendianunicode') return Buffer.from(marked, 'utf16le').swap16();
  if (['unicode', 'string', 'unknown'].includes(encoding)) return Buffer.from(marked, 'utf16le');
  return Buffer.from(text.replace(encoding === 'ascii' ? /[\u0080-\uffff]/g : /[\u0100-\uffff]/g, '?'), 'latin1');
}

function decode(data: Buffer, encoding: string): string {
  if (data.subarray(0, 3).equals(UTF8_MARK)) return data.toString('utf8', 3);
  if (data[0] === 0xff && data[1] === 0xfe) return data.toString('utf16le', 2);
  if (data[0] === 0xfe && data[1] === 0xff) return Buffer.from(data).swap16().toString('utf16le', 2);
  return data.toString(encoding === 'utf8' ? 'utf8' : encoding === 'unicode' ? 'utf16le' : 'latin1');
}

const chooseEncoding = (call: Invocation, fallback: string) => call.text('Encoding')?.toLowerCase() ?? fallback;

function limited<T>(call: Invocation, items: T[]): T[] {
  const tail = call.number('Tail');
  return tail === undefined ? items.slice(0, call.number('TotalCount')) : items.slice(Math.max(items.length - tail, 0));
}

function getContent(call: Invocation, path: string): void {
  const data = call.files.read(path, ['read', 'write']);
  const encoding = chooseEncoding(call, 'default');
  if (data.length === 0) return;
  if (encoding === 'byte') {
    if (call.flag('Raw') || call.number('ReadCount') === 0) call.output(bytes(data));
    else for (const byte of limited(call, [...data])) call.output(cast('byte', byte));
    return;
  }
  const text = decode(data, encoding);
  const lines = call.flag('Raw') ? [text] : text.replace(/\r?\n$/, '').split(/\r?\n/);
  // These notes are why ConvertTo-Json makes an object of what looks like a string.
  limited(call, lines).forEach((line, index) =>
    call.output(object('System.String', { PSPath: path, ReadCount: index + 1 }, line)),
  );
}

function asBytes(values: unknown[]): Buffer {
  if (values.every((value) => typeof value === 'number')) return Buffer.from(values);
  throw invalidArgument('ByteEncodingError', [
    'Cannot proceed with byte encoding. When using byte encoding the content must be of type byte.',
    'Die Bytecodierung kann nicht fortgesetzt werden. Der Inhalt muss vom Typ "byte" sein.',
  ]);
}

function write(call: Invocation, parameter: string, encoding: string, appends: boolean): Promise<void> {
  const { drive, files } = call;
  const lines = call.list(parameter);
  const text = call.flag('NoNewline') ? lines.join('') : crlf(lines);
  const writeTo = (path: string) => {
    const isAtStart = !appends || !drive.entryKind(path) || files.read(path).length === 0;
    files.write(
      path,
      encoding === 'byte' ? asBytes(call.items(parameter)) : encode(text, encoding, isAtStart),
      appends ? 'a' : 'w',
    );
  };
  return call.each(parseTargets(call), (target) => expand(call, target).forEach(writeTo), 'GetContentWriterIOError');
}

const WRITER = {
  Path: 'string[] 0',
  LiteralPath: 'string[] alias=PSPath',
  Value: 'object[] 1 gathered',
  Encoding: `${TEXT_ENCODINGS}|Byte`,
  NoNewline: 'switch',
  Force: 'switch',
};

export const CONTENT_CMDLETS: Cmdlet[] = [
  {
    name: 'Get-Content',
    parameters: {
      ...PATHS,
      Raw: 'switch',
      Encoding: `${TEXT_ENCODINGS}|Byte`,
      Force: 'switch',
      ReadCount: 'long',
      TotalCount: 'long alias=First,Head',
      Tail: 'int alias=Last',
    },
    run: (call) => eachItem(call, (path) => getContent(call, path), 'GetContentReaderIOError'),
  },
  {
    name: 'Set-Content',
    changes: true,
    parameters: WRITER,
    run: (call) => write(call, 'Value', chooseEncoding(call, 'default'), false),
  },
  {
    name: 'Add-Content',
    changes: true,
    parameters: WRITER,
    run: (call) => write(call, 'Value', chooseEncoding(call, 'default'), true),
  },
  {
    name: 'Out-File',
    changes: true,
    parameters: {
      Path: 'string 0 alias=FilePath',
      LiteralPath: 'string',
      Encoding: `${TEXT_ENCODINGS} 1`,
      InputObject: 'PSObject gathered',
      Append: 'switch',
      Force: 'switch',
      NoNewline: 'switch',
      Width: 'int',
    },
    run: (call) => write(call, 'InputObject', chooseEncoding(call, 'unicode'), call.flag('Append')),
  },
  {
    name: 'Get-FileHash',
    parameters: { ...PATHS, Algorithm: 'SHA1|SHA256|SHA384|SHA512|MD5' },
    run(call) {
      const Algorithm = call.text('Algorithm')?.toUpperCase() ?? 'SHA256';
      const hash = (path: string) => {
        if (call.system.drive.entryKind(path) === 'folder') return;
        const digest = createHash(Algorithm);
        call.files.readPieces(path, (piece) => digest.update(piece));
        const Hash = digest.digest('hex').toUpperCase();
        call.output(object('Microsoft.Powershell.Utility.FileHash', { Algorithm, Hash, Path: path }));
      };
      return eachItem(call, hash, 'FileReadError');
    },
  },
];
