FROM buildpack-deps:stable
WORKDIR /app
COPY repo/ /app/
RUN git init -q . && echo '* !working-tree-encoding' >.git/info/attributes && git add -f . \
    && git -c user.name=prill -c user.email=prill@localhost commit -q --allow-empty -m Start
COPY setup.sh /tmp/setup.sh
RUN bash /tmp/setup.sh
