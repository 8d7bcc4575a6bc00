// usage: node nesting.mjs VIEWERS chrome|speedscope TIMELINE
//
// Prints "DEPTH NAME" for each slice, as that viewer's own importer nests them.
// VIEWERS is the directory in which ./bootstrap has installed package.json.
import fs from 'node:fs';
import vm from 'node:vm';
import { pathToFileURL } from 'node:url';

const [viewers, viewer, file] = process.argv.slice(2);
const text = fs.readFileSync(file, 'utf8');
const slices = [];

async function chrome() {
	const engine = `${viewers}/node_modules/@paulirish/trace_engine`;
	const { analyzeEvents } = await import(pathToFileURL(`${engine}/analyze-trace.mjs`));
	const { parsedTrace } = await analyzeEvents(JSON.parse(text).traceEvents);

	for (const [event, node] of parsedTrace.data.Renderer.entryToNode)
		if (event.ph === 'X')
			slices.push(`${node.depth} ${event.name}`);
}

// speedscope comes as one script for a page. This runs it up to the line that
// draws the page, and takes the importer from its table of exports.
async function speedscope() {
	const release = `${viewers}/node_modules/speedscope/dist/release`;
	const name = fs.readdirSync(release).find(n => /^speedscope-.*\.js$/.test(n));
	const script = fs.readFileSync(`${release}/${name}`, 'utf8');
	const importer = /importProfileGroupFromText:\(\)=>([\w$]+)/.exec(script)[1];
	const anything = new Proxy(function () {}, {
		get: (_, key) => key === Symbol.toPrimitive ? () => '' : anything,
		apply: () => anything,
	});
	const page = vm.createContext({
		window: anything, self: anything, document: anything, navigator: anything,
		TextDecoder, TextEncoder, URL, setTimeout,
		console: { log() {}, warn: message => slices.push(`warning: ${message}`) },
	});

	vm.runInContext(script.slice(0, script.lastIndexOf('console.log(`speedscope v')) +
		`globalThis.load = (...args) => ${importer}(...args) })()`, page);
	await new Promise(setImmediate);
	for (const profile of (await page.load('timeline.json', text)).profiles) {
		let depth = 0;

		profile.forEachCall(
			node => slices.push(`${depth++} ${node.frame.name.replace(/ \{".*/, '')}`),
			() => depth--);
	}
}

await { chrome, speedscope }[viewer]();
console.log(slices.join('\n'));
