# The flags are hard-coded, as in many real projects. Arbor gets its own past them.
OBJECTS = src/resize.o src/decode.o src/encode.o src/main.o

thumbnails: $(OBJECTS)
	cc -O2 -o $@ $(OBJECTS) -lm

%.o: %.c $(wildcard stb/*.h)
	cc -O2 -Istb -c $< -o $@
