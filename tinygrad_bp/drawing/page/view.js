// Pans and zooms `world` inside `stage`, by dragging, the wheel or a pinch.

const MARGIN = 20;
const LARGEST_SCALE = 5;

class View {
  x = 0;
  y = 0;
  scale = 1;

  constructor(stage, world, size, onMove) {
    Object.assign(this, { stage, world, size, onMove });
    this.pointers = new Map();
    stage.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    stage.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      this.pointers.set(event.pointerId, event);
      this.dragged = 0;
    });
    addEventListener("pointermove", (event) => this.drag(event));
    for (const type of ["pointerup", "pointercancel"]) {
      addEventListener(type, (event) => this.pointers.delete(event.pointerId));
    }
  }

  // The scale at which something of this size just fits.
  scaleFor({ width, height }) {
    const { clientWidth, clientHeight } = this.stage;
    const fitting = Math.min((clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height);
    return Math.max(fitting, 0.01);
  }

  // Show the whole graph, or as much of its left end as fits at the scale `atLeast`.
  fit(atLeast = 0) {
    const { clientWidth, clientHeight } = this.stage;
    const atMost = clientWidth / 800 + 0.5; // or a lone box would fill the screen
    this.scale = Math.min(Math.max(this.scaleFor(this.size), atLeast), atMost);
    const x = Math.max((clientWidth - this.size.width * this.scale) / 2, MARGIN);
    this.moveTo(x, (clientHeight - this.size.height * this.scale) / 2);
  }

  // Bring a frame to the middle, along each axis on which it is not in full view.
  reveal({ left, top, width, height }) {
    const along = (offset, start, length, room, whole) => {
      const [from, to] = [start, start + length].map((edge) => offset + edge * this.scale);
      if (from >= 0 && to <= room) return offset;
      const centred = offset + (room - from - to) / 2;
      const last = room - MARGIN - whole * this.scale;
      return Math.min(Math.max(centred, Math.min(last, MARGIN)), Math.max(last, MARGIN));
    };
    this.moveTo(
      along(this.x, left, width, this.stage.clientWidth, this.size.width),
      along(this.y, top, height, this.stage.clientHeight, this.size.height),
    );
  }

  // Zoom about a point of the stage, which stays where it is.
  zoom(factor, x = this.stage.clientWidth / 2, y = this.stage.clientHeight / 2) {
    const smallest = Math.min(this.scaleFor(this.size), 1) / 2;
    const scale = Math.min(Math.max(this.scale * factor, smallest), LARGEST_SCALE);
    const ratio = scale / this.scale;
    this.scale = scale;
    this.moveTo(x - (x - this.x) * ratio, y - (y - this.y) * ratio);
  }

  moveTo(x, y) {
    Object.assign(this, { x, y });
    this.world.style.transform = `translate(${x}px, ${y}px) scale(${this.scale})`;
    this.onMove();
  }

  wheel(event) {
    event.preventDefault();
    this.zoom(Math.exp(-event.deltaY / 500), event.clientX, event.clientY - this.stage.offsetTop);
  }

  drag(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    this.pointers.set(event.pointerId, event);
    const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    this.dragged += distance(event, before);
    const other = [...this.pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const spread = (distance(event, other) + 1) / (distance(before, other) + 1);
      this.zoom(spread, other.clientX, other.clientY - this.stage.offsetTop);
    } else {
      this.moveTo(this.x + event.clientX - before.clientX, this.y + event.clientY - before.clientY);
    }
  }
}

